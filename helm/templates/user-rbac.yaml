{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-view") | nindent 2 }}
    {{- if .Values.rbac.aggregateToView }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [sluicegate.io]
    resources: {{ include "sluicegate.resources" . }}
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-edit") | nindent 2 }}
    {{- if .Values.rbac.aggregateToEdit }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
  - apiGroups: [sluicegate.io]
    resources: {{ include "sluicegate.resources" . }}
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# For a RoleBinding in a team's namespace: policies, and the filters and schemas that they use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-team") | nindent 2 }}
rules:
  - apiGroups: [sluicegate.io]
    resources: [messagingpolicies, accessfilters, messageschemas]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# For whoever is on call: it can shut clients out and lift such blocks, and can change no policy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "sluicegate.clusterMetadata" (list . "-block") | nindent 2 }}
rules:
  - apiGroups: [sluicegate.io]
    resources: [clientblocks]
    verbs: [get, list, watch, create, update, patch, delete]
{{- end }}
