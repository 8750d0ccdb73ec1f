{{- with .Values.prometheusRule }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (include "sluicegate.metadata" (list $ "") | fromYaml) (pick . "labels") | toYaml | nindent 2 }}
spec:
  {{- /* Another release's leader must not stand in for this one's. */}}
  {{- $own := printf "sluicegate_leader{namespace=%q,service=\"%s-webhook\"}" $.Release.Namespace (include "sluicegate.fullname" $) }}
  {{- $.Files.Get "files/alerts.yaml" | replace "sluicegate_leader" $own | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (include "sluicegate.metadata" (list $ "-dashboard") | fromYaml) (pick . "labels") | toYaml | nindent 2 }}
data:
  sluicegate.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
