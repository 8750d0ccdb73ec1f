{{- range $gateway := .Values.gateways }}
{{- $derived := printf "%s-%s" (include "sluicegate.fullname" $) (replace "." "-" .endpoint) }}
{{- if gt (len $derived) 63 }}
{{- $derived = printf "%s-%s" (trunc 54 $derived) (sha256sum $derived | trunc 8) }}
{{- end }}
{{- $name := .name | default $derived }}
{{- $namespace := .namespace | default $.Values.watchNamespace | default $.Release.Namespace }}
{{- $served := empty $.Values.watchNamespace | ternary (not (has $namespace $.Values.webhook.excludedNamespaces)) (eq $namespace $.Values.watchNamespace) }}
{{- if not $served }}
{{- fail (printf "gateways: %s is in namespace %s, which this release does not serve" .endpoint $namespace) }}
{{- end }}
{{- $own := dict "sluicegate.io/gateway" $name }}
{{- $selector := merge (include "sluicegate.selectorLabels" (list $ "gateway") | fromYaml) $own }}
{{- $labels := merge (include "sluicegate.labels" (list $ "gateway") | fromYaml) $own }}
{{- $metadata := dict "name" $name "namespace" $namespace "labels" $labels }}
{{- $service := .service | default dict }}
{{- $scaling := .autoscaling | default dict }}
{{- $autoscaled := dig "enabled" (not (empty $scaling)) $scaling }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- if not $autoscaled }}
  replicas: {{ dig "replicas" 2 $gateway }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict "sluicegate.io/endpoint" .endpoint) $labels (.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- $ours := dict "sluicegate.io/standalone" "true" "checksum/config" (toJson $.Values.sidecar | sha256sum) }}
        {{- merge $ours (.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      # Only the endpoint knows the ports and Secrets, so the webhook fills in the container, and lifts this gate.
      schedulingGates:
        - name: sluicegate.io/injection
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with $.Values.imagePullSecrets }}
      {{- if eq $namespace $.Release.Namespace }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- .podSecurityContext | default $.Values.podSecurityContext | toYaml | nindent 8 }}
      containers:
        - name: sluicegate
          image: {{ include "sluicegate.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          lifecycle:
            # Goes on accepting until the Service has stopped sending clients here.
            preStop: {sleep: {seconds: 3}}
          resources:
            {{- .resources | default $.Values.sidecar.resources | toYaml | nindent 12 }}
          securityContext:
            {{- toYaml $.Values.sidecar.securityContext | nindent 12 }}
      {{- with .volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- include "sluicegate.scheduling" (list $gateway (toYaml $selector)) | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $extra := dict "labels" (empty $service.ports | ternary (dict "sluicegate.io/ports-from" .endpoint) dict) }}
  {{- with $service.annotations }}
  {{- $_ := set $extra "annotations" . }}
  {{- end }}
  {{- merge $extra $metadata | toYaml | nindent 2 }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  {{- if or $service.externalTrafficPolicy (has $service.type (list "NodePort" "LoadBalancer")) }}
  # With Cluster, policies and blocks would see the address of a node in place of the client's.
  externalTrafficPolicy: {{ $service.externalTrafficPolicy | default "Local" }}
  {{- end }}
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    {{- with $service.ports }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    # The operator replaces this with the endpoint's listeners.
    - {name: tcp-1883, protocol: TCP, port: 1883, targetPort: 1883}
    {{- end }}
{{- if $autoscaled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $scaling.minReplicas | default .replicas | default 2 }}
  maxReplicas: {{ $scaling.maxReplicas | default 10 }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $scaling.targetCPUUtilizationPercentage | default 70 }}}
{{- end }}
{{- if $.Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- if $.Values.rbac.create }}
{{- $role := merge (dict "name" (print $name "-gateway")) $metadata }}
---
# Lets the operator set the Service's ports, and replace pods that were created before their endpoint.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $role | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services], resourceNames: [{{ $name }}], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $role | nindent 2 }}
{{ include "sluicegate.binding" (list $ "Role" $role.name) }}
{{- end }}
{{- end }}
