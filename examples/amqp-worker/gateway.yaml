apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata: {name: alarms}
spec:
  listeners:
    - {name: devices, protocol: MQTT, port: 1883}
    - {name: workers, protocol: AMQP, port: 5672}
  broker:
    flavor: RabbitMQ
    mqtt: {port: 11883}
    amqp: {port: 5673}
  authentication:
    passwords: Broker
  connectionPolicies: [known-users]
  messagingPolicies: [own-alarms, route-alarms, alarm-queue]
---
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata: {name: known-users}
spec:
  clients: {userIDs: ["*"]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: own-alarms}
spec:
  topic: alarms/${UserID}
  actions: [Publish]
  clients: {userIDs: ["*"], listeners: [devices]}
  filters: [has-level]
---
# Over AMQP, this is the binding key alarms.* on the exchange amq.topic.
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: route-alarms}
spec:
  topic: alarms/+
  actions: [Configure]
  clients: {userIDs: ["*"], listeners: [workers]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: alarm-queue}
spec:
  queue: alarms
  actions: [Configure, Receive]
  clients: {userIDs: ["*"], listeners: [workers]}
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata: {name: has-level}
spec:
  type: Selector
  query: content.level BETWEEN 1 AND 5
