"""One policy of MessageSight or Amlen as the spec of a resource."""

from collections.abc import Callable

from sluicegate.importers.conversion import EVERYONE, Object
from sluicegate.importers.messagesight_objects import Item
from sluicegate.resources.faults import nearest
from sluicegate.resources.values import format_duration
from sluicegate.resources.vocabulary import ACTIONS, WRITING_ACTIONS, Action, Space

Warn = Callable[[str, str, str], None]  # the field, the message and the hint

_NAMES = {"ClientID": "clientIDs", "UserID": "userIDs", "GroupID": "groupIDs", "CommonNames": "commonNames"}
_CRITERIA = (*_NAMES, "ClientAddress", "Protocol")
_PROTOCOLS = {"MQTT": "MQTT", "JMS": "STOMP"}
_DEFAULT_MAX_MESSAGES = 5000


class LeftOut(Exception):
    """A policy that cannot be converted without granting more. The arguments are the field and the reason."""


def policy_spec(item: Item, warn: Warn) -> Object:
    """Raises LeftOut."""
    item.text("Description")
    spec = _connection(item, warn) if item.type == "ConnectionPolicy" else _messaging(item, warn)
    for name in item.unasked():
        if guess := nearest(name, _CRITERIA):
            raise LeftOut(name, f"{name} is unknown, and may be meant as {guess}")
        warn(name, f"{name} does not carry over, so whatever it restricts is allowed", "")
    return spec


def _connection(item: Item, warn: Warn) -> Object:
    spec: Object = {"clients": _clients(item, warn)}
    if not item.flag("AllowDurable", True):
        spec["allowDurable"] = False
    if seconds := item.number("MaxSessionExpiryInterval") or item.number("MaximumSessionExpiryInterval"):
        spec["maxSessionExpiry"] = format_duration(min(seconds, 0xFFFF_FFFE))
    if not item.flag("AllowPersistentMessages", True):
        hint = "a Selector filter of message.qos = 0 at the Publish stage does the same"
        warn("AllowPersistentMessages", "its clients may now publish at QoS 1 and 2", hint)
    item.text("ExpectedMessageRate")  # sizes buffers, and restricts nothing
    return spec


def _messaging(item: Item, warn: Warn) -> Object:
    field = kind = item.type.removesuffix("Policy")
    if item.type == "MessagingPolicy":
        field, kind = "Destination", item.text("DestinationType").strip().capitalize()
        if kind not in ("Topic", "Queue", "Subscription"):
            raise LeftOut("DestinationType", "its DestinationType is not Topic, Queue or Subscription")
    space, destination = Space(kind.lower()), item.text(field)
    actions = list(dict.fromkeys(word.capitalize() for word in item.words("ActionList")))
    if unknown := [action for action in actions if action not in ACTIONS[space] or action == Action.CONFIGURE]:
        raise LeftOut("ActionList", f"{unknown[0]} is not an action on a {space}")
    if space is Space.TOPIC and ("+" in destination or "#" in destination):
        # The server compares a policy with the text of a topic filter, and no message's topic holds these.
        warn(field, "+ and # are plain text to the server; here they also grant narrower subscriptions", "")
        actions = [action for action in actions if action != Action.PUBLISH]
    if not destination or not actions:
        raise LeftOut(field, "it grants nothing")
    spec: Object = {space.value: destination, "actions": actions, "clients": _clients(item, warn)}
    if "${ClientID}" in destination:
        spec["clients"] = EVERYONE | spec["clients"]  # the server lets clients name themselves

    most, behavior = item.number("MaxMessages"), item.text("MaxMessagesBehavior").strip()
    if space is not Space.QUEUE and actions != [Action.PUBLISH]:
        spec["maxMessages"] = most or _DEFAULT_MAX_MESSAGES
        if behavior not in ("", "RejectNewMessages"):
            spec["maxMessagesBehavior"] = behavior
    seconds = item.number("MaxMessageTimeToLive") or item.number("MaxMessagesTimeToLive")
    if seconds and any(action in WRITING_ACTIONS for action in actions):
        spec["maxMessagesTimeToLive"] = format_duration(seconds)
    if item.flag("DisconnectedClientNotification", False):
        spec["disconnectedClientNotification"] = True
        warn(
            "DisconnectedClientNotification", "reports now go to the endpoint's notifications.topic", "grant reading it"
        )
    item.text("DefaultSelectionRule")  # becomes a filter
    return spec


def _clients(item: Item, warn: Warn) -> Object:
    if not any(item.text(name).strip() for name in _CRITERIA):
        raise LeftOut("", "it names no clients, which the server does not allow")
    clients: Object = {}
    for field, criterion in _NAMES.items():
        text = item.text(field)
        if not text or (field, text) == ("ClientID", "*"):
            continue
        has_variables = (item.type, field) == ("ConnectionPolicy", "ClientID")
        clients[criterion] = [text if has_variables else text.replace("${", "${$}{")]
        if "${" in text and not has_variables:
            hint = "the server fills in variables only in destinations, and in a connection policy's ClientID"
            warn(field, f"the variable in {field} is plain text", hint)
        if text == "*":
            warn(field, f"{field} * now matches only clients that have one", f"remove {criterion} to match all")
        if "," in text and field != "CommonNames":
            warn(field, f"{field} is taken as one pattern, commas and all", f"split it in {criterion} if it is a list")
    addresses = [word.replace("[", "").replace("]", "") for word in item.words("ClientAddress")]
    if addresses and addresses not in (["*"], ["0.0.0.0"], ["::"]):
        clients["addresses"] = addresses
    if protocols := _protocols(item, warn):
        clients["protocols"] = protocols
    return clients or EVERYONE


def _protocols(item: Item, warn: Warn) -> list[str]:
    words = [word.upper() for word in item.words("Protocol")]
    if not words or words in (["*"], ["ALL"]):
        return []
    if "JMS" in words:
        warn("Protocol", "JMS becomes STOMP, which the endpoint has no listener for yet", "")
    if others := [word for word in words if word not in _PROTOCOLS]:
        if len(others) == len(words):
            raise LeftOut("Protocol", f"the gateway does not speak {others[0]}")
        warn("Protocol", f"the gateway does not speak {', '.join(others)}", "")
    return list(dict.fromkeys(_PROTOCOLS[word] for word in words if word in _PROTOCOLS))
