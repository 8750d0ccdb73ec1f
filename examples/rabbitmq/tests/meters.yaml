apiVersion: sluicegate.io/v1
kind: PolicyTest
metadata:
  name: meters
spec:
  endpoint: meters
  cases:
    - {name: a meter reports, action: Publish, topic: readings/m1, user: m1, content: {kwh: 3}, expect: Allowed}
    - {name: not too much, action: Publish, topic: readings/m1, user: m1, content: {kwh: 900}, expect: Filtered}
    - {name: not for another meter, action: Publish, topic: readings.m2, user: m1, expect: Denied}
    - {name: billing reads over STOMP, action: Subscribe, topic: readings/+, user: b, listener: stomp, expect: Allowed}
    - {name: nobody reads over MQTT, action: Subscribe, topic: readings/+, user: m1, listener: mqtt, expect: Denied}
    - {name: billing shares the work, action: Receive, subscription: billing, user: b, listener: stomp, expect: Allowed}
