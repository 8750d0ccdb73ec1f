"""The methods that the gateway knows, each with its number and the layout of its fields. Flags share one octet."""

from enum import IntEnum
from typing import Self


class Method(IntEnum):
    layout: str

    def __new__(cls, class_id: int, method_id: int, layout: str) -> Self:
        member = int.__new__(cls, class_id << 16 | method_id)
        member._value_, member.layout = class_id << 16 | method_id, layout
        return member

    CONNECTION_START = 10, 10, "ootSS"
    CONNECTION_START_OK = 10, 11, "tsSs"
    CONNECTION_TUNE = 10, 30, "hlh"
    CONNECTION_TUNE_OK = 10, 31, "hlh"
    CONNECTION_OPEN = 10, 40, "sso"
    CONNECTION_OPEN_OK = 10, 41, "s"
    CONNECTION_CLOSE = 10, 50, "hsl"
    CONNECTION_CLOSE_OK = 10, 51, ""
    CONNECTION_BLOCKED = 10, 60, "s"
    CONNECTION_UNBLOCKED = 10, 61, ""
    CHANNEL_OPEN = 20, 10, "s"
    CHANNEL_OPEN_OK = 20, 11, "S"
    CHANNEL_CLOSE = 20, 40, "hsl"
    CHANNEL_CLOSE_OK = 20, 41, ""
    EXCHANGE_DECLARE = 40, 10, "hssot"
    EXCHANGE_DECLARE_OK = 40, 11, ""
    EXCHANGE_DELETE = 40, 20, "hso"
    EXCHANGE_DELETE_OK = 40, 21, ""
    EXCHANGE_BIND = 40, 30, "hsssot"
    EXCHANGE_BIND_OK = 40, 31, ""
    EXCHANGE_UNBIND = 40, 40, "hsssot"
    EXCHANGE_UNBIND_OK = 40, 51, ""
    QUEUE_DECLARE = 50, 10, "hsot"
    QUEUE_DECLARE_OK = 50, 11, "sll"
    QUEUE_BIND = 50, 20, "hsssot"
    QUEUE_BIND_OK = 50, 21, ""
    QUEUE_PURGE = 50, 30, "hso"
    QUEUE_PURGE_OK = 50, 31, "l"
    QUEUE_DELETE = 50, 40, "hso"
    QUEUE_DELETE_OK = 50, 41, "l"
    QUEUE_UNBIND = 50, 50, "hssst"
    QUEUE_UNBIND_OK = 50, 51, ""
    BASIC_QOS = 60, 10, "lho"
    BASIC_QOS_OK = 60, 11, ""
    BASIC_CONSUME = 60, 20, "hssot"
    BASIC_CONSUME_OK = 60, 21, "s"
    BASIC_CANCEL = 60, 30, "so"
    BASIC_CANCEL_OK = 60, 31, "s"
    BASIC_PUBLISH = 60, 40, "hsso"
    BASIC_RETURN = 60, 50, "hsss"
    BASIC_DELIVER = 60, 60, "sqoss"
    BASIC_GET = 60, 70, "hso"
    BASIC_GET_OK = 60, 71, "qossl"
    BASIC_GET_EMPTY = 60, 72, "s"
    BASIC_ACK = 60, 80, "qo"
    BASIC_REJECT = 60, 90, "qo"
    BASIC_RECOVER = 60, 110, "o"
    BASIC_RECOVER_OK = 60, 111, ""
    BASIC_NACK = 60, 120, "qo"
    CONFIRM_SELECT = 85, 10, "o"
    CONFIRM_SELECT_OK = 85, 11, ""
    TX_SELECT = 90, 10, ""
    TX_SELECT_OK = 90, 11, ""
    TX_COMMIT = 90, 20, ""
    TX_COMMIT_OK = 90, 21, ""
    TX_ROLLBACK = 90, 30, ""
    TX_ROLLBACK_OK = 90, 31, ""

    @property
    def label(self) -> str:
        """As the standard writes it, such as `queue.declare-ok`."""
        return self.name.lower().replace("_", ".", 1).replace("_", "-")


class Code(IntEnum):
    """Why a channel or connection is closed, or a message returned."""

    REPLY_SUCCESS = 200
    CONNECTION_FORCED = 320
    ACCESS_REFUSED = 403
    NOT_FOUND = 404
    RESOURCE_LOCKED = 405
    PRECONDITION_FAILED = 406
    FRAME_ERROR = 501
    SYNTAX_ERROR = 502
    COMMAND_INVALID = 503
    CHANNEL_ERROR = 504
    UNEXPECTED_FRAME = 505
    RESOURCE_ERROR = 506
    NOT_ALLOWED = 530
    NOT_IMPLEMENTED = 540
    INTERNAL_ERROR = 541


# Flags, by the method that has them.
PASSIVE, DURABLE, EXCLUSIVE, DECLARE_NO_WAIT = 1, 2, 4, 16  # queue.declare; all but the third, exchange.declare
DELETE_NO_WAIT = 4  # queue.delete
CONSUME_NO_ACK, CONSUME_NO_WAIT = 2, 8
MANDATORY = 1  # basic.publish
MULTIPLE, NACK_REQUEUE = 1, 2  # basic.ack and basic.nack
