"""MQTT 5 reason codes, and what stands for them in MQTT 3."""

from support.mqtt import V5

SUCCESS = 0x00
CONTINUE_AUTHENTICATION = 0x18
REAUTHENTICATE = 0x19
UNSPECIFIED_ERROR = 0x80
MALFORMED_PACKET = 0x81
PROTOCOL_ERROR = 0x82
IMPLEMENTATION_SPECIFIC = 0x83
UNSUPPORTED_VERSION = 0x84
BAD_LOGIN = 0x86
NOT_AUTHORIZED = 0x87
SERVER_UNAVAILABLE = 0x88
SERVER_SHUTTING_DOWN = 0x8B
SESSION_TAKEN_OVER = 0x8E
TOPIC_ALIAS_INVALID = 0x94
PACKET_TOO_LARGE = 0x95
QUOTA_EXCEEDED = 0x97
PAYLOAD_INVALID = 0x99

_CONNACK_IN_MQTT_3 = {BAD_LOGIN: 4, NOT_AUTHORIZED: 5, SERVER_UNAVAILABLE: 3, QUOTA_EXCEEDED: 3, PAYLOAD_INVALID: 5}


def in_connack(code, version):
    return code if version == V5 else _CONNACK_IN_MQTT_3[code]


def in_puback(code, version):
    """An MQTT 3 acknowledgement cannot say no."""
    return code if version == V5 else SUCCESS


def in_suback(code, version):
    return code if version == V5 else UNSPECIFIED_ERROR


def in_disconnect(code, version):
    """An MQTT 3 server closes without a packet."""
    return code if version == V5 else None
