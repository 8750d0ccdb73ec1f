apiVersion: sluicegate.io/v1
kind: PolicyTest
metadata:
  name: air-traffic
spec:
  endpoint: air-traffic
  cases:
    - &report
      name: an aircraft reports its position
      action: Publish
      topic: Track
      clientID: SG101
      user: SG101
      content: {callsign: SG101, lat: 51.5, lon: -0.4}
      expect: Allowed
      policy: aircraft
    - <<: *report
      name: a forged position is dropped
      content: {callsign: SG202, lat: 51.5, lon: -0.4}
      expect: Filtered
      filter: own-callsign
    - <<: *report
      name: an impossible position is dropped, whatever its label
      content: {callsign: SG101, lat: 95, lon: 0}
      contentType: text/plain
      expect: Filtered
      filter: valid-position
    - {name: a controller watches, action: Subscribe, topic: Track, clientID: west, user: west, expect: Allowed}
    - {name: an aircraft may not watch, action: Subscribe, topic: Track, clientID: SG101, user: SG101, expect: Denied}
    - {name: nobody takes another's session, action: Connect, clientID: west, user: SG101, expect: Denied}
