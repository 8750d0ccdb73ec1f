apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sluicegate.metadata" (list . "") | nindent 2 }}
data:
  settings.yaml: |
    namespace: {{ .Release.Namespace | quote }}
    watchNamespace: {{ .Values.watchNamespace | default nil | toJson }}
    leaseName: {{ include "sluicegate.fullname" . }}
    logLevel: {{ .Values.logLevel }}
    maxNamespaceMiB: {{ .Values.maxNamespaceMiB | default 16 }}
    webhook:
      port: {{ .Values.webhook.port }}
      hosts: [{{ include "sluicegate.webhookHost" . }}]
      configurationName: {{ include "sluicegate.clusterName" . }}
      secretName: {{ include "sluicegate.webhookSecretName" . | quote }}
      certificateSource: {{ .Values.webhook.certificate.source }}
    sidecar:
      image: {{ include "sluicegate.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      {{- toYaml .Values.sidecar | nindent 6 }}
