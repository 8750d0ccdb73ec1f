"""An MQTT device raises alarms, and a pika worker takes them. Usage: tour.py [MQTT-PORT AMQP-PORT]"""

import json
import sys

import pika
from paho.mqtt import publish

mqtt_port, amqp_port = map(int, sys.argv[1:] or (1883, 5672))

with pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", amqp_port)) as connection:
    channel = connection.channel()
    channel.queue_declare("alarms", durable=True)
    channel.queue_bind("alarms", "amq.topic", "alarms.*")

    alarms = [("alarms/other", 1), ("alarms/guest", 99), ("alarms/guest", 3)]
    messages = [(topic, json.dumps({"level": level}), 1, False) for topic, level in alarms]
    publish.multiple(messages, "127.0.0.1", mqtt_port, "device", auth={"username": "guest", "password": "guest"})

    delivery, _, body = next(channel.consume("alarms"))
    print(f"the worker gets: {delivery.routing_key} {body.decode()}")
    channel.basic_ack(delivery.delivery_tag)

    try:
        channel.queue_bind("alarms", "amq.topic", "payroll.#")
    except pika.exceptions.ChannelClosedByBroker as refusal:
        print(f"binding payroll.#: {refusal.reply_code} {refusal.reply_text}")
