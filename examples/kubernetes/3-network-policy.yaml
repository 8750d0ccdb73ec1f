# For a broker that cannot listen on loopback only: its pod is reachable on the gateway's ports and on no other.
# It needs a network plugin that enforces NetworkPolicy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-through-the-gateway
spec:
  podSelector:
    matchLabels: {sluicegate.io/endpoint: plant}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: 1883}
    # The operator, here in namespace `sluicegate`, asks the admin port which revision runs. Add Prometheus too.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: sluicegate}
          podSelector:
            matchLabels: {app.kubernetes.io/name: sluicegate, app.kubernetes.io/component: operator}
      ports:
        - {port: 9464}
