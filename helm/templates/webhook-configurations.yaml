{{- define "sluicegate.webhookMetadata" -}}
{{ include "sluicegate.clusterMetadata" (list . "") }}
annotations:
  # Or AKS rewrites the namespace selectors, and each upgrade conflicts with it.
  admissions.enforcer/disabled: "true"
{{- if eq .Values.webhook.certificate.source "CertManager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "sluicegate.fullname" . }}-webhook
{{- end }}
{{- end }}

{{- /* Takes (list $ PATH). No caBundle: whoever issues the certificate fills it in, and upgrades leave it alone. */}}
{{- define "sluicegate.webhook" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Fail
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "sluicegate.fullname" $root }}-webhook
    namespace: {{ $root.Release.Namespace | quote }}
    path: {{ last . }}
namespaceSelector:
  {{- include "sluicegate.namespaceSelector" $root | nindent 2 }}
{{- end }}

{{- /* Takes the same. */}}
{{- define "sluicegate.validation" -}}
{{ include "sluicegate.webhook" . }}
rules:
  - apiGroups: [sluicegate.io]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: {{ include "sluicegate.resources" (first .) }}
    scope: Namespaced
matchConditions:
  # A deletion finishes even while the operator is down.
  - name: not-being-deleted
    expression: "!has(object.metadata.deletionTimestamp)"
{{- end -}}

apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "sluicegate.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: inject.sluicegate.io
    {{- include "sluicegate.webhook" (list . "/inject") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
    # Other pods, the operator's among them, never depend on the operator.
    objectSelector:
      matchExpressions:
        - {key: sluicegate.io/endpoint, operator: Exists}
  # Changes nothing. It runs before the CRD's schema does, which would answer a misspelt field without a hint.
  - name: check.sluicegate.io
    {{- include "sluicegate.validation" (list . "/check") | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "sluicegate.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: validate.sluicegate.io
    {{- include "sluicegate.validation" (list . "/validate") | nindent 4 }}
