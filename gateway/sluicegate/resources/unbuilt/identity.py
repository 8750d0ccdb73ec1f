FIELDS: tuple[str, ...] = (
    "authentication.jwt",
    "broker.mqtt.tls",
    "broker.stomp.tls",
    "listeners.proxyProtocol",
    "listeners.tls",
    "listeners.transport=WebSocket",
)
