{{- with .Values.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (include "sluicegate.metadata" (list $ "") | fromYaml) (pick . "labels") | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "sluicegate.selectorLabels" (list $ "operator") | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- with .Values.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- merge (include "sluicegate.metadata" (list $ "-gateways") | fromYaml) (pick . "labels") | toYaml | nindent 2 }}
spec:
  namespaceSelector:
    {{- if $.Values.watchNamespace }}
    matchNames: [{{ quote $.Values.watchNamespace }}]
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchExpressions:
      - {key: sluicegate.io/endpoint, operator: Exists}
  podTargetLabels: [sluicegate.io/endpoint]
  podMetricsEndpoints:
    - {port: gateway-admin, interval: {{ .interval }}}
{{- end }}
{{- end }}
