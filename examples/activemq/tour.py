"""A shop places orders, an auditor looks at them, and a packer takes them. The argument is the gateway's port."""

import queue
import sys

import stomp

PORT = int(sys.argv[1]) if sys.argv[1:] else 61614


def connect(user):
    client, inbox, listener = stomp.Connection12([("127.0.0.1", PORT)]), queue.Queue(), stomp.ConnectionListener()
    listener.on_message = listener.on_error = inbox.put
    client.set_listener("", listener)
    client.connect(user, "example", wait=True)
    return client, lambda: inbox.get(timeout=20).body


shop, shop_hears = connect("shop")
for order in ('{"item":"tea","quantity":2,"address":"1 High St"}', '{"item":"tea","quantity":9000}'):
    shop.send("/queue/orders", order, content_type="application/json")
shop.subscribe("/queue/orders", id="1")
print("shop is told:", shop_hears())

auditor, auditor_hears = connect("auditor")
auditor.subscribe("/queue/orders", id="1", browser="true")
print("auditor sees:", auditor_hears())

packer, packer_hears = connect("packer")
for name in ("orders", "orders.rejected"):
    packer.subscribe(f"/queue/{name}", id=name)
    print(f"packer takes from {name}:", packer_hears())
packer.disconnect()
