# Rendered empty, so that uninstalling removes it. The replicas fill it in.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "sluicegate.metadata" (list . "") | nindent 2 }}
