apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata: {name: orders}
spec:
  listeners:
    - {name: stomp, protocol: STOMP, port: 61614}
  broker:
    flavor: ActiveMQ
    stomp: {port: 61613}
  authentication:
    passwords: Broker
    groups: {shops: [shop], packers: [packer], auditors: [auditor]}
  connectionPolicies: [staff]
  messagingPolicies: [place-orders, pack-orders, inspect-orders, inspect-rejects]
  deadLetter: {queue: orders.rejected}
---
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata: {name: staff}
spec:
  clients: {groupIDs: [shops, packers, auditors]}
  allowDurable: false
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: place-orders}
spec:
  queue: orders
  actions: [Send]
  clients: {groupIDs: [shops]}
  filters: [is-an-order]
  maxMessagesTimeToLive: 24h
  rateLimit: {messages: 100}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: pack-orders}
spec:
  queue: orders
  actions: [Receive]
  clients: {groupIDs: [packers]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: inspect-orders}
spec:
  queue: orders
  actions: [Browse]
  clients: {groupIDs: [auditors]}
  contentTypes: [application/json]
  filters: [hide-address]
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: inspect-rejects}
spec:
  queue: orders.rejected
  actions: [Browse, Receive]
  clients: {groupIDs: [packers]}
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata: {name: is-an-order}
spec:
  type: Selector
  query: content.quantity BETWEEN 1 AND 100 AND content.item IS NOT NULL
  onReject: DeadLetter
  onError: DeadLetter
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata: {name: hide-address}
spec:
  type: Redact
  query: $.address
