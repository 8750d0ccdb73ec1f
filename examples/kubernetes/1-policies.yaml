apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata:
  name: plant
spec:
  listeners:
    - {name: mqtt, protocol: MQTT, port: 1883}
  broker:
    mqtt: {port: 11883}
  connectionPolicies: [everyone]
  messagingPolicies: [sensors, dashboards]
---
# To keep the example short, clients are taken at their word. In earnest, name them by password, token or certificate.
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata:
  name: everyone
spec:
  clients: {clientIDs: ["*"]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: sensors
  annotations: {sluicegate.io/accepted-warnings: unbound-client-id}
spec:
  topic: "readings/${ClientID}"
  actions: [Publish]
  clients: {clientIDs: ["sensor-*"]}
  filters: [small]
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: dashboards
  annotations: {sluicegate.io/accepted-warnings: unbound-client-id}
spec:
  topic: "readings/*"
  actions: [Subscribe]
  clients: {clientIDs: [control-room, contractor]}
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: small
spec:
  type: ContentLength
  query: 64
