# Aircraft report their positions to the one topic `Track`. Each controller subscribes to it with a rule for its sector.
apiVersion: sluicegate.io/v1
kind: MessagingEndpoint
metadata:
  name: air-traffic
spec:
  listeners:
    - {name: mqtt, protocol: MQTT, port: 1883}
  broker:
    # The broker listens on loopback only, so there is no way around the gateway.
    mqtt: {host: 127.0.0.1, port: 11883}
  authentication:
    # The broker must check passwords. The policies rely on the user names that it accepts.
    passwords: Broker
  connectionPolicies: [signed-in]
  messagingPolicies: [aircraft, controllers]
  topics:
    # Whatever label a publisher chooses, a position is read as JSON.
    - {topic: Track, contentType: application/json, meta: "<Position/>"}
  subscriberFilterTypes: [Selector]
  limits:
    maxMessageSize: 16Ki
