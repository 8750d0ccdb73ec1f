# Vans publish Protobuf. Dispatch sees all of it. A partner sees vans that are moving, and never a driver's name.
apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata:
  name: fleet
spec:
  listeners:
    - {name: mqtt, protocol: MQTT, port: 1883}
  broker:
    mqtt: {host: 127.0.0.1, port: 11883}
  authentication:
    passwords: Broker
  connectionPolicies: [signed-in]
  messagingPolicies: [vans, dispatch, partner]
---
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata:
  name: signed-in
spec:
  clients: {clientIDs: ["${UserID}"]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: vans
spec:
  topic: vans/${UserID}
  actions: [Publish]
  clients: {userIDs: ["van-*"]}
  schema: {name: van, message: fleet.Van}
  filters: [has-plate]
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: dispatch
spec:
  topic: vans/*
  actions: [Subscribe]
  clients: {userIDs: [dispatch]}
  schema: {name: van, message: fleet.Van}  # so that its subscriptions can have selectors
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: partner
spec:
  topic: vans/*
  actions: [Subscribe]
  clients: {userIDs: [partner]}
  schema: {name: van, message: fleet.Van}
  filters: [moving, no-name]
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: has-plate
spec:
  type: JSONSchema
  query: '{"properties": {"plate": {"minLength": 1}}}'
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: moving
spec:
  type: Selector
  query: content.state = 'MOVING'
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: no-name
spec:
  type: Redact
  query: $.driver.name
