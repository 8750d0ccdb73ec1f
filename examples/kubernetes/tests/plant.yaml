apiVersion: sluicegate.io/v1
kind: PolicyTest
metadata:
  name: plant
spec:
  endpoint: plant
  cases:
    - {name: a sensor reports, action: Publish, topic: readings/sensor-1, clientID: sensor-1, content: "21.5", expect: Allowed}
    - {name: not for another sensor, action: Publish, topic: readings/sensor-2, clientID: sensor-1, expect: Denied}
    - name: a long reading is dropped
      action: Publish
      topic: readings/sensor-1
      clientID: sensor-1
      content: twenty-one and a half degrees, as near as this sensor can tell today
      expect: Filtered
      filter: small
    - {name: the control room reads all, action: Subscribe, topic: "readings/#", clientID: control-room, expect: Allowed}
    - {name: a sensor reads nothing, action: Subscribe, topic: readings/sensor-1, clientID: sensor-1, expect: Denied}
