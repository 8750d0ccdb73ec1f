# Topics are flats/FLAT/DEVICE/WHAT. Each flat is a group, of its devices and its tenants.
apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata:
  name: building
spec:
  listeners:
    - {name: mqtt, protocol: MQTT, port: 1883}
  broker:
    flavor: Generic
    mqtt: {host: 127.0.0.1, port: 11883, version: "3.1.1"}
  authentication:
    passwords: Broker
    groups:
      flat-1: [lamp-1, thermostat-1, ana]
      flat-2: [lamp-2, thermostat-2, ben]
  # MQTT 3.1.1 has no content types, so the endpoint gives them.
  topics:
    - {topic: discovery/*, contentType: application/json}
    - {topic: flats/*, contentType: text/plain}
  connectionPolicies: [signed-in]
  messagingPolicies: [device-state, device-discovery, device-commands, tenant-reads, tenant-switches, tenant-heats]
---
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata:
  name: signed-in
spec:
  clients: {clientIDs: ["${UserID}", "${UserID}-*"]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: device-state
spec:
  topics:
    - flats/${GroupID}/${UserID}/state
    - flats/${GroupID}/${UserID}/availability
  actions: [Publish]
  clients: {userIDs: ["lamp-*", "thermostat-*"]}
  filters: [short]
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: device-discovery
spec:
  topic: discovery/${GroupID}/+/${UserID}/config
  actions: [Publish]
  clients: {userIDs: ["lamp-*", "thermostat-*"]}
  filters: [retained, describes-a-device]
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: device-commands
spec:
  topics:
    - flats/${GroupID}/${UserID}/set
    - flats/${GroupID}/${UserID}/target
  actions: [Subscribe]
  clients: {userIDs: ["lamp-*", "thermostat-*"]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: tenant-reads
spec:
  topics:
    - flats/${GroupID}/#
    - discovery/${GroupID}/#
  actions: [Subscribe]
  clients: {userIDs: [ana, ben]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: tenant-switches
spec:
  topic: flats/${GroupID}/+/set
  actions: [Publish]
  clients: {userIDs: [ana, ben]}
  filters: [not-retained, on-or-off]
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: tenant-heats
spec:
  topic: flats/${GroupID}/+/target
  actions: [Publish]
  clients: {userIDs: [ana, ben]}
  filters: [not-retained, room-temperature]
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: short
spec:
  type: ContentLength
  query: 64
---
# Otherwise a hub that starts later would not find the device.
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: retained
spec:
  type: Selector
  query: message.retain
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: describes-a-device
spec:
  type: JSONSchema
  query: '{"required": ["unique_id", "state_topic"]}'
---
# A retained command would be obeyed again each time that its device connects.
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: not-retained
spec:
  type: Selector
  query: NOT message.retain
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: on-or-off
spec:
  type: Selector
  query: content IN ('ON', 'OFF')
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: room-temperature
spec:
  type: Selector
  query: content BETWEEN 5 AND 28
