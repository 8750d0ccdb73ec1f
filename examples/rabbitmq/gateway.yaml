apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata: {name: meters}
spec:
  listeners:
    - {name: mqtt, protocol: MQTT, port: 1883}
    - {name: stomp, protocol: STOMP, port: 61614}
  broker:
    flavor: RabbitMQ
    mqtt: {port: 11883}
    stomp: {port: 61613}
  authentication:
    passwords: Broker
  connectionPolicies: [known-users]
  messagingPolicies: [own-readings, all-readings, billing-group]
  deadLetter: {queue: readings.rejected}
---
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata: {name: known-users}
spec:
  clients: {userIDs: ["*"]}
  maxSessionExpiry: 24h
---
# Over STOMP, this topic is /topic/readings.USER.
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: own-readings}
spec:
  topic: readings/${UserID}
  actions: [Publish]
  clients: {userIDs: ["*"]}
  filters: [plausible]
  maxMessagesTimeToLive: 1h
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: all-readings}
spec:
  topic: readings/+
  actions: [Subscribe]
  clients: {userIDs: ["*"], listeners: [stomp]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: billing-group}
spec:
  subscription: billing
  actions: [Control, Receive]
  clients: {userIDs: ["*"], listeners: [stomp]}
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata: {name: plausible}
spec:
  type: Selector
  query: content.kwh BETWEEN 0 AND 50
  onReject: DeadLetter
  onError: DeadLetter
