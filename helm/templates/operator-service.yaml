apiVersion: v1
kind: Service
metadata:
  {{- include "sluicegate.metadata" (list . "-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "sluicegate.selectorLabels" (list . "operator") | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 8080, targetPort: metrics}
