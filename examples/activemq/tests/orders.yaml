apiVersion: sluicegate.io/v1
kind: PolicyTest
metadata:
  name: orders
spec:
  endpoint: orders
  cases:
    - {name: a shop orders, action: Send, queue: orders, user: shop, content: {item: tea, quantity: 2}, expect: Allowed}
    - name: an order for too much is turned away
      action: Send
      queue: orders
      user: shop
      content: {item: tea, quantity: 2000}
      expect: Filtered
      filter: is-an-order
    - {name: a shop takes no orders, action: Receive, queue: orders, user: shop, expect: Denied}
    - {name: a packer takes orders, action: Receive, queue: orders, user: packer, expect: Allowed}
    - {name: an auditor looks, action: Browse, queue: orders, user: auditor, expect: Allowed, policy: inspect-orders}
    - {name: an auditor takes nothing, action: Receive, queue: orders, user: auditor, expect: Denied}
    - {name: a packer sees what was turned away, action: Browse, queue: orders.rejected, user: packer, expect: Allowed}
    - {name: a stranger cannot connect, action: Connect, user: guest, expect: Denied}
