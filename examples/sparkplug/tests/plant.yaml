apiVersion: sluicegate.io/v1
kind: PolicyTest
metadata:
  name: plant
spec:
  endpoint: plant
  cases:
    - &connect
      name: a node connects with its death as its will
      action: Connect
      clientID: press-1
      commonName: press-1
      groups: [nodes, line-2]
      will:
        topic: spBv1.0/line-2/NDEATH/press-1
        content: {metrics: [{name: bdSeq, datatype: 4, long_value: 7}]}
      expect: Allowed
    - <<: *connect
      name: but not with another node's
      will: {topic: spBv1.0/line-2/NDEATH/press-2}
      expect: Denied
      reason: the will is refused
    - <<: *connect
      name: nor with one that no host could match to a birth
      will: {topic: spBv1.0/line-2/NDEATH/press-1, content: {timestamp: 1}}
      expect: Filtered
      filter: has-bd-seq
    - {<<: *connect, name: nor under another ID, clientID: press-2, expect: Denied}

    - &birth
      name: a node is born
      action: Publish
      topic: spBv1.0/line-2/NBIRTH/press-1
      clientID: press-1
      commonName: press-1
      groups: [nodes, line-2]
      content: {seq: 0, metrics: [{name: bdSeq, datatype: 4, long_value: 7}]}
      expect: Allowed
    - {<<: *birth, name: not on another line, topic: spBv1.0/line-1/NBIRTH/press-1, expect: Filtered, filter: own-line}
    - &data
      <<: *birth
      name: its device reports
      topic: spBv1.0/line-2/DDATA/press-1/ram
      content: {seq: 1, metrics: [{name: rpm, int_value: 900}, {name: Recipe/Force, float_value: 12.5}]}
    - {<<: *data, name: data is numbered, content: {timestamp: 1}, expect: Filtered, reason: "'seq' is missing"}
    - {<<: *data, name: a node gives no commands, topic: spBv1.0/line-2/NCMD/press-2, expect: Denied}
    - {<<: *birth, name: it hears its own, action: Subscribe, topic: spBv1.0/line-2/NCMD/press-1}

    - &host
      <<: *data
      name: a host sees every line
      action: Subscribe
      clientID: scada
      commonName: scada
      groups: [hosts]
    - {<<: *host, name: and gives commands, action: Publish, topic: spBv1.0/line-1/NCMD/oven-1}
    - <<: *host
      name: and says that it is online
      action: Publish
      topic: spBv1.0/STATE/scada
      content: {online: true, timestamp: 1}
      retain: true

    - &vendor
      <<: *host
      name: the vendor sees line 2
      clientID: acme
      commonName: acme
      groups: [press-vendor]
    - {<<: *vendor, name: and no other, topic: spBv1.0/line-1/DDATA/oven-1/belt, expect: Denied}
    - <<: *vendor
      name: and commands nothing
      action: Publish
      topic: spBv1.0/line-2/NCMD/press-1
      expect: Denied
