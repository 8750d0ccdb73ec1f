apiVersion: sluicegate.io/v1
kind: PolicyTest
metadata:
  name: reports
spec:
  endpoint: reports
  cases:
    - &worker
      name: a workload reports under its own name
      action: Publish
      topic: reports/shop/worker
      user: "system:serviceaccount:shop:worker"
      claims: {kubernetes.io: {namespace: shop, serviceaccount: {name: worker}}}
      expect: Allowed
    - {<<: *worker, name: not under another's, topic: reports/shop/billing, expect: Denied}
    - {<<: *worker, name: a workload reads nothing, action: Subscribe, expect: Denied}
    - &dashboard
      name: a dashboard reads its namespace
      action: Subscribe
      topic: reports/shop/+
      user: "system:serviceaccount:shop:dashboard"
      claims: {kubernetes.io: {namespace: shop, serviceaccount: {name: dashboard}}}
      expect: Allowed
    - {<<: *dashboard, name: not another namespace, topic: reports/bank/+, expect: Denied}
    - {name: nobody connects without a token, action: Connect, clientID: worker, expect: Denied}
