apiVersion: sluicegate.io/v1
kind: PolicyTest
metadata:
  name: fleet
spec:
  endpoint: fleet
  cases:
    - &report
      name: a van reports
      action: Publish
      topic: vans/van-7
      clientID: van-7
      user: van-7
      content: {plate: UL-7, lat: 48.4, lon: 9.9, driver: {name: Ana}}
      expect: Allowed
    - {<<: *report, name: a report needs a plate, content: {lat: 48.4}, expect: Filtered, filter: has-plate}
    - name: a report that is cut short is dropped
      action: Publish
      topic: vans/van-7
      clientID: van-7
      user: van-7
      contentFile: cut-short.bin
      expect: Filtered
    - &watch
      name: the partner sees a van that is moving
      action: Subscribe
      topic: vans/van-7
      clientID: partner
      user: partner
      content: {plate: UL-7, state: MOVING}
      expect: Allowed
    - {<<: *watch, name: but not where it parks, content: {plate: UL-7, state: PARKED}, expect: Filtered}
    - {<<: *watch, name: dispatch does, clientID: dispatch, user: dispatch, content: {state: PARKED}}
