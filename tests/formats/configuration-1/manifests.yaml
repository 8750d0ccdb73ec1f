apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata: {name: radar}
spec:
  listeners:
    - {name: mqtt, protocol: MQTT, port: 19883}
  broker:
    mqtt: {port: 19884, version: 5}
  authentication:
    passwords: Broker
    groups: {crew: [ana, zoë]}
  blockedClients:
    - {clientIDs: [stolen-*]}
    - {addresses: [192.0.2.0/24, "2001:db8::1-2001:db8::9"]}
  connectionPolicies: [users]
  messagingPolicies: [own-reports, not-created-yet]
  filters: [small]
  topics:
    - {topic: reports/*, contentType: application/json, meta: <Report/>}
  deadLetter: {topic: dead}
  notifications: {interval: 1h30m}
  limits: {maxMessageSize: 256Ki}
---
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata: {name: users}
spec:
  clients: {userIDs: ["*"]}
  maxSessionExpiry: 10m
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata: {name: own-reports}
spec:
  topic: reports/${UserID}/*
  except: [reports/*/secret]
  actions: [Publish, Subscribe]
  clients: {groupIDs: [crew]}
  filters: [not-too-fast]
  maxMessages: 100
  maxMessagesBehavior: DiscardOldMessages
  maxMessagesTimeToLive: 90s
  rateLimit: {messages: 1000, per: 1s, burst: 2000}
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata: {name: small}
spec: {type: ContentLength, query: 64}
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata: {name: not-too-fast}
spec: {type: Selector, query: content.speed > 100, negate: true, stages: [Publish]}
