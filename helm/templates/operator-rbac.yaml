{{- $name := include "sluicegate.fullname" . }}
{{- $clusterName := include "sluicegate.clusterName" . }}
{{- $source := .Values.webhook.certificate.source }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "sluicegate.serviceAccountName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sluicegate.labels" (list . "operator") | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $kind := empty .Values.watchNamespace | ternary "ClusterRole" "Role" }}
---
# In the namespaces that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-reconcile") | nindent 2 }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  - apiGroups: [sluicegate.io]
    resources: {{ include "sluicegate.resources" . }}
    verbs: [get, list, watch]
  - apiGroups: [sluicegate.io]
    resources: [messagingendpoints/status, connectionpolicies/status, messagingpolicies/status, accessfilters/status, messageschemas/status, clientblocks/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  # An annotation on a pod makes its kubelet refresh the configuration at once.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if not .Values.watchNamespace }}
  # A delegation may take namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-reconcile") | nindent 2 }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
{{ include "sluicegate.binding" (list . $kind (print $clusterName "-reconcile")) }}
---
# In its own namespace. RBAC cannot limit `create` by name; it serves to replace what someone has deleted.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "sluicegate.metadata" (list . "") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "sluicegate.webhookSecretName" . | quote }}]
    verbs: [get{{ if eq $source "Generated" }}, patch{{ end }}]
  {{- if eq $source "Generated" }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "sluicegate.metadata" (list . "") | nindent 2 }}
{{ include "sluicegate.binding" (list . "Role" $name) }}
---
# To tell the API server which certificate to trust.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-webhooks") | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $clusterName }}]
    verbs: [get{{ if ne $source "CertManager" }}, patch{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-webhooks") | nindent 2 }}
{{ include "sluicegate.binding" (list . "ClusterRole" (print $clusterName "-webhooks")) }}
{{- end }}
