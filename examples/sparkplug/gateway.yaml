# Topics are spBv1.0/LINE/TYPE/NODE[/DEVICE]. A certificate's organization is its role, and its common name its ID.
apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata:
  name: plant
spec:
  listeners:
    - name: mqtts
      protocol: MQTT
      port: 8883
      tls: {secretName: gateway-tls, clientCertificate: Required, clientCASecretName: plant-ca}
  broker:
    mqtt: {host: 127.0.0.1, port: 11883}
  topics:
    - {topic: spBv1.0/STATE/*, contentType: application/json}
    - topic: spBv1.0/*
      schema: {name: sparkplug, message: sparkplug.Payload}
  connectionPolicies: [certified]
  messagingPolicies: [node-lifecycle, node-data, node-commands, host-reads, host-commands, vendor]
---
apiVersion: sluicegate.io/v1
kind: ConnectionPolicy
metadata:
  name: certified
spec:
  clients: {clientIDs: ["${CommonName}"]}
---
# A node's death is its will, so it is judged when the node connects.
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: node-lifecycle
spec:
  topics:
    - spBv1.0/+/NBIRTH/${CommonName}
    - spBv1.0/+/NDEATH/${CommonName}
  actions: [Publish]
  clients: {groupIDs: [nodes]}
  filters: [own-line, has-bd-seq]
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: node-data
spec:
  topics:
    - spBv1.0/+/NDATA/${CommonName}
    - spBv1.0/+/DBIRTH/${CommonName}/+
    - spBv1.0/+/DDATA/${CommonName}/+
    - spBv1.0/+/DDEATH/${CommonName}/+
  actions: [Publish]
  clients: {groupIDs: [nodes]}
  filters: [own-line, numbered]
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: node-commands
spec:
  topics:
    - spBv1.0/+/NCMD/${CommonName}
    - spBv1.0/+/DCMD/${CommonName}/#
    - spBv1.0/STATE/+
  actions: [Subscribe]
  clients: {groupIDs: [nodes]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: host-reads
spec:
  topic: spBv1.0/#
  actions: [Subscribe]
  clients: {groupIDs: [hosts]}
---
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: host-commands
spec:
  topics:
    - spBv1.0/+/NCMD/+
    - spBv1.0/+/DCMD/+/+
    - spBv1.0/STATE/${CommonName}
  actions: [Publish]
  clients: {groupIDs: [hosts]}
---
# The maker of line 2's press watches that line, and sends nothing.
apiVersion: sluicegate.io/v1
kind: MessagingPolicy
metadata:
  name: vendor
spec:
  topic: spBv1.0/line-2/#
  actions: [Subscribe]
  clients: {groupIDs: [press-vendor]}
  filters: [no-recipes]
---
# A node's certificate has its line as a second organization.
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: own-line
spec:
  type: Selector
  query: message.levels[1] IN client.groups AND message.levels[1] LIKE 'line-%'
---
# A host matches a death to its birth by this metric.
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: has-bd-seq
spec:
  type: Selector
  query: content.metrics[name = 'bdSeq'].long_value >= 0
---
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: numbered
spec:
  type: JSONSchema
  query: '{"required": ["seq"], "properties": {"seq": {"maximum": 255}}}'
---
# A metric that comes by its alias alone could be any, so the vendor does not get it.
apiVersion: sluicegate.io/v1
kind: AccessFilter
metadata:
  name: no-recipes
spec:
  type: Redact
  query: $.metrics[?!@.name || search(@.name, '^Recipe/')]
