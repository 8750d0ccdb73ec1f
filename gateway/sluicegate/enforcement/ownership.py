"""A client ID belongs to the verified user, or else the common name, that holds it.

Brokers give a session to whoever names its ID, so an ID is reserved before the broker hears of it, and confirmed once
the broker has accepted the login.
"""

from collections.abc import Callable

from sluicegate.enforcement.enforcer import Principal
from sluicegate.enforcement.records import CONNECT
from sluicegate.engine.decisions import denied
from sluicegate.engine.identity_rules import takes_certificates
from sluicegate.identity import holder_name
from sluicegate.state.holds import Hold, IdHolders

TAKEN = denied("the client ID belongs to someone else; use another, or set allowTakeover in the connection policy")


def hold_for(principal: Principal) -> Hold | None:
    """What an admitted client needs of its ID, or None if it is exempt. A token holder's IDs are its own already."""
    login, spec = principal.login, principal.revision.spec
    if login.token or not login.client_id:
        return None
    if spec.authentication.passwords != "Broker" and not takes_certificates(spec):
        return None
    policy = principal.authorizer.connection_policy()
    holder = holder_name(principal.client.user, principal.client.common_name, principal.client.alt_names)
    return Hold(login.client_id, holder, takes=policy is not None and policy.spec.allow_takeover)


def reserve(principal: Principal, holders: IdHolders, hold: Hold, proven: bool, done: Callable[[bool], None]) -> None:
    """`done` hears whether the broker may be told the ID. `proven` says that it has accepted the credentials.

    Bad credentials get their answer first. So after a no, have the broker check them without the ID, and ask again.
    """

    def conclude(is_free: bool) -> None:
        hold.takes |= not (is_free or hold.takes) and principal.waives(CONNECT, "", TAKEN)
        done(is_free or hold.takes)

    holders.reserve(hold, proven, conclude)
