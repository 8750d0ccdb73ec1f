{{- define "sluicegate.name" -}}
{{ .Values.nameOverride | default .Chart.Name }}
{{- end }}

{{/* Short enough for the longest suffix that the templates add. */}}
{{- define "sluicegate.fullname" -}}
{{- $name := include "sluicegate.name" . -}}
{{- $derived := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{ .Values.fullnameOverride | default $derived | trunc 50 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside any namespace, which releases of one name in several namespaces would otherwise share. */}}
{{- define "sluicegate.clusterName" -}}
{{ include "sluicegate.fullname" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "sluicegate.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (ternary (include "sluicegate.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- define "sluicegate.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ kindIs "float64" .tag | ternary (int64 .tag) .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{- define "sluicegate.webhookHost" -}}
{{ include "sluicegate.fullname" . }}-webhook.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "sluicegate.webhookSecretName" -}}
{{- with .Values.webhook.certificate -}}
{{- if eq .source "Secret" -}}
{{ required "webhook.certificate.source Secret needs webhook.certificate.secretName" .secretName }}
{{- else if .secretName -}}
{{ fail "webhook.certificate.secretName would not be used; set webhook.certificate.source to Secret" }}
{{- else -}}
{{ include "sluicegate.fullname" $ }}-{{ eq .source "Generated" | ternary "webhook" "webhook-tls" }}
{{- end -}}
{{- end -}}
{{- end }}

{{/* These two take (list $ COMPONENT). */}}
{{- define "sluicegate.selectorLabels" -}}
{{- $root := first . -}}
app.kubernetes.io/name: {{ include "sluicegate.name" $root | quote }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/component: {{ last . | quote }}
{{- end }}

{{- define "sluicegate.labels" -}}
{{- $root := first . -}}
{{ include "sluicegate.selectorLabels" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* The name, namespace and labels of one of the operator's objects. Takes (list $ SUFFIX). */}}
{{- define "sluicegate.metadata" -}}
{{- $root := first . -}}
name: {{ include "sluicegate.fullname" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "sluicegate.labels" (list $root "operator") | nindent 2 }}
{{- end }}

{{/* The same for an object outside any namespace. */}}
{{- define "sluicegate.clusterMetadata" -}}
{{- $root := first . -}}
name: {{ include "sluicegate.clusterName" $root }}{{ last . }}
labels:
  {{- include "sluicegate.labels" (list $root "operator") | nindent 2 }}
{{- end }}

{{/* Where pods may run. Takes (list VALUES SELECTOR-LABELS). */}}
{{- define "sluicegate.scheduling" -}}
{{- $values := first . -}}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (last . | fromYaml)) -}}
{{- $apart := dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $term)) -}}
affinity:
  {{- $values.affinity | default (dict "podAntiAffinity" $apart) | toYaml | nindent 2 }}
{{- range $key := list "nodeSelector" "tolerations" "topologySpreadConstraints" "priorityClassName" }}
{{- with get $values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* The namespaces in which the webhooks and admission policies act. */}}
{{- define "sluicegate.namespaceSelector" -}}
{{- if .Values.watchNamespace -}}
matchLabels:
  kubernetes.io/metadata.name: {{ .Values.watchNamespace | quote }}
{{- else if .Values.webhook.excludedNamespaces -}}
matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ toJson .Values.webhook.excludedNamespaces }}
{{- else -}}
{}
{{- end -}}
{{- end }}

{{- define "sluicegate.resources" -}}
[messagingendpoints, connectionpolicies, messagingpolicies, accessfilters, messageschemas, clientblocks]
{{- end }}

{{/* Binds the operator to a role. Takes (list $ KIND NAME). */}}
{{- define "sluicegate.binding" -}}
{{- $root := first . -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 1 }}, name: {{ last . }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "sluicegate.serviceAccountName" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}
