"""A meter publishes over MQTT, and billing reads over STOMP. Give the gateway's two ports if they are not the usual."""

import queue
import sys

import stomp
from paho.mqtt import client as mqtt

MQTT_PORT, STOMP_PORT = map(int, sys.argv[1:] or (1883, 61614))
inbox = queue.Queue()

billing, listener = stomp.Connection12([("127.0.0.1", STOMP_PORT)], vhost="/"), stomp.ConnectionListener()
listener.on_message = listener.on_error = listener.on_receipt = inbox.put
billing.set_listener("", listener)
billing.connect("guest", "guest", wait=True)
billing.subscribe("/topic/readings.*", id="billing", headers={"durable": "true", "auto-delete": "false"}, receipt="1")
inbox.get(timeout=20)

answers, meter = queue.Queue(), mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "meter", protocol=mqtt.MQTTv5)
meter.on_publish = lambda _client, _data, _id, reason, _properties: answers.put(reason)
meter.username_pw_set("guest", "guest")
meter.connect("127.0.0.1", MQTT_PORT)
meter.loop_start()
for topic, reading in (("readings/other", 1), ("readings/guest", 9000), ("readings/guest", 2)):
    meter.publish(topic, f'{{"kwh":{reading}}}', qos=1)
    print(f"{reading} kWh to {topic}:", answers.get(timeout=20))

message = inbox.get(timeout=20)
print("billing gets:", message.headers["destination"], message.body)
billing.disconnect()
