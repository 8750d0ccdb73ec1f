apiVersion: sluicegate.io/v1
kind: PolicyTest
metadata: {name: alarms}
spec:
  cases:
    - {name: a device raises an alarm, action: Publish, topic: alarms/d1, user: d1, content: {level: 2}, expect: Allowed}
    - {name: but no absurd one, action: Publish, topic: alarms/d1, user: d1, content: {level: 99}, expect: Filtered}
    - {name: a worker binds its queue, action: Configure, topic: alarms/+, user: w, listener: workers, expect: Allowed}
    - {name: to nothing else, action: Configure, topic: payroll/#, user: w, listener: workers, expect: Denied}
    - {name: and on no other exchange, action: Configure, exchange: orders, topic: alarms/+, user: w, expect: Denied}
    - {name: it consumes, action: Receive, queue: alarms, user: w, expect: Allowed}
    - {name: it forges no alarm, action: Send, queue: alarms, user: w, expect: Denied}
