"""AMQP 0-9-1, before RabbitMQ.

Each client has a broker connection of its own, on which its channels keep their numbers. Publishes and deliveries are
numbered apart on the two sides, because the gateway may stop some. `relay` is the fast path.
"""
