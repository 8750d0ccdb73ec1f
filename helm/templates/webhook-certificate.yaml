{{- $name := include "sluicegate.fullname" . }}
{{- $certificate := .Values.webhook.certificate }}
{{- if eq $certificate.source "Generated" }}
# Rendered empty, so that rendering is repeatable and uninstalling removes it. The operator fills it in.
apiVersion: v1
kind: Secret
metadata:
  {{- include "sluicegate.metadata" (list . "-webhook") | nindent 2 }}
type: Opaque
{{- else if eq $certificate.source "CertManager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "sluicegate.metadata" (list . "-webhook") | nindent 2 }}
spec:
  secretName: {{ include "sluicegate.webhookSecretName" . }}
  dnsNames: [{{ include "sluicegate.webhookHost" . }}]
  issuerRef: {{ $certificate.issuerRef | default (dict "name" (print $name "-ca")) | toJson }}
{{- if not $certificate.issuerRef }}
---
# A lasting CA, so that renewing the webhooks' certificate does not change what the API server trusts.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "sluicegate.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "sluicegate.metadata" (list . "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "sluicegate.metadata" (list . "-ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
{{- end }}
{{- end }}
