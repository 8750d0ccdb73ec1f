apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata:
  name: reports
spec:
  listeners:
    - {name: mqtt, protocol: MQTT, port: 1883}
  broker:
    mqtt: {port: 11883}
  authentication:
    jwt:
      - issuer: https://kubernetes.default.svc.cluster.local
        audience: reports
        jwksURL: https://kubernetes.default.svc/openid/v1/jwks
        caSecretName: cluster-ca
  connectionPolicies: [service-accounts]
  messagingPolicies: [own-reports, namespace-dashboard]
---
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata:
  name: service-accounts
spec:
  clients: {userIDs: ["system:serviceaccount:*"]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: own-reports
spec:
  topic: "reports/${Claim.kubernetes.io.namespace}/${Claim.kubernetes.io.serviceaccount.name}"
  actions: [Publish]
  clients: {userIDs: ["system:serviceaccount:*"]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: namespace-dashboard
spec:
  topic: "reports/${Claim.kubernetes.io.namespace}/+"
  actions: [Subscribe]
  clients:
    claims: {kubernetes.io.serviceaccount.name: [dashboard]}
