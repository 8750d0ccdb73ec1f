"""Bugs to plant in the real gateway, to show that the checker finds them. Each does harm only when something fails."""

import sys
from dataclasses import replace
from pathlib import Path


def launcher(folder, bugs):
    """Writes a program that is `sluicegate` with these bugs."""
    path = folder / "faulty-sluicegate"
    script = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); from history import planted\n"
    script += "".join(f"planted.{bug.__name__}()\n" for bug in bugs)
    path.with_suffix(".py").write_text(script + "from sluicegate.cli.app import main; main()\n")
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$0.py" "$@"\n')
    path.chmod(0o755)
    return path


def _after(owner, method, step):
    original = getattr(owner, method)

    def patched(*arguments):
        result = original(*arguments)
        step(*arguments)
        return result

    setattr(owner, method, patched)


def forget_rules():
    """A resumed session gets its subscriptions back without their rules."""
    from sluicegate.enforcement.subscriptions import SPECIAL_TAGS, Subscription, tag_of
    from sluicegate.protocols.mqtt import handshake

    # A tag that depends on the rules would give the loss away, and the gateway would hold the messages back.
    Subscription.tag = lambda _, target: SPECIAL_TAGS[tag_of(target) % len(SPECIAL_TAGS)]
    restore = handshake.restore
    handshake.restore = lambda stored: restore(replace(stored, rules=()))


def acknowledge_early():
    """A delivery that has to wait for the client is acknowledged to the broker at once."""
    from sluicegate.protocols.mqtt import handshake
    from sluicegate.protocols.mqtt.outbound import Outbound
    from sluicegate.protocols.mqtt.packets import Publish

    def acknowledge(outbound, entry, *_):
        if (publish := Publish.parse(entry.received, False)).qos == 1:
            outbound._context.to_broker.append(b"\x40\x02" + publish.id.to_bytes(2))

    handshake.is_bounded = lambda _: True  # the widest window, so that deliveries do wait in the gateway
    _after(Outbound, "_hold", acknowledge)


def release_early():
    """A QoS 2 message is released at the broker before its sender says so."""
    from sluicegate.protocols.mqtt.inbound import Inbound

    _after(Inbound, "_forward", lambda inbound, publish, *_: publish.qos == 2 and inbound._free(publish.id))


def leak():
    """Every message that takes the slow path is kept for ever."""
    from sluicegate.protocols.mqtt.inbound import Inbound

    kept = []
    _after(Inbound, "_forward", lambda _, publish, *__: kept.append(publish))


BUGS = {bug.__name__: bug for bug in (forget_rules, acknowledge_early, release_early, leak)}
