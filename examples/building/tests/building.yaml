apiVersion: sluicegate.io/v1
kind: PolicyTest
metadata:
  name: building
spec:
  endpoint: building
  cases:
    - &connect
      name: a lamp connects, and will be seen to go offline
      action: Connect
      clientID: lamp-1
      user: lamp-1
      will: {topic: flats/flat-1/lamp-1/availability, content: offline, retain: true}
      expect: Allowed
    - <<: *connect
      name: its will cannot switch anything
      will: {topic: flats/flat-1/thermostat-1/set, content: "OFF"}
      expect: Denied
      reason: the will is refused

    - &state
      name: it reports its state
      action: Publish
      topic: flats/flat-1/lamp-1/state
      clientID: lamp-1
      user: lamp-1
      content: "ON"
      retain: true
      expect: Allowed
    - {<<: *state, name: only in its own flat, topic: flats/flat-2/lamp-1/state, expect: Denied}
    - {<<: *state, name: it hears its commands, action: Subscribe, topic: flats/flat-1/lamp-1/set, retain: false}
    - &discovery
      <<: *state
      name: it announces itself
      topic: discovery/flat-1/light/lamp-1/config
      content: {unique_id: lamp-1, state_topic: flats/flat-1/lamp-1/state}
    - {<<: *discovery, name: for good, retain: false, expect: Filtered, filter: retained}
    - {<<: *discovery, name: and fully, content: {unique_id: lamp-1}, expect: Filtered, reason: "'state_topic' is missing"}
    - {<<: *discovery, name: an empty message takes the announcement back, content: ""}

    - &switch
      name: a tenant switches a lamp
      action: Publish
      topic: flats/flat-1/lamp-1/set
      clientID: ana-hub
      user: ana
      content: "OFF"
      expect: Allowed
    - {<<: *switch, name: not the neighbour's, topic: flats/flat-2/lamp-2/set, expect: Denied}
    - {<<: *switch, name: only on or off, content: BLINK, expect: Filtered, filter: on-or-off}
    - {<<: *switch, name: and only once, retain: true, expect: Filtered, filter: not-retained}
    - &heat
      <<: *switch
      name: a tenant sets the temperature
      topic: flats/flat-1/thermostat-1/target
      content: 21.5
    - {<<: *heat, name: within reason, content: 35, expect: Filtered, filter: room-temperature}
    - {<<: *heat, name: as a number, content: warm, expect: Filtered, filter: room-temperature}
    - &find
      name: a tenant's hub finds the flat's devices
      action: Subscribe
      topic: discovery/flat-1/#
      clientID: ana-hub
      user: ana
      expect: Allowed
    - {<<: *find, name: and no others, topic: discovery/#, expect: Denied}
