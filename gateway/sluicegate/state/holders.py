"""The client IDs that this gateway's connections hold, kept in step with the store that all gateways share."""

import ast
import asyncio
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Protocol

from sluicegate.cache import Cache
from sluicegate.engine.login import RESERVED_ID_PREFIX
from sluicegate.state import holdings, rows
from sluicegate.state.backend import Row, StoreError
from sluicegate.state.database import PAGE, Database, Keep
from sluicegate.state.holdings import MQTT_SESSION, Change, Holding
from sluicegate.state.holds import Hold
from sluicegate.tasks import Tasks, in_turns

_MOST_REMEMBERED = 4 * 2**20  # bytes, roughly, of the durable holdings that are judged by while the store is down
_MOST_OVERDUE = 200_000  # holdings whose changes wait for the store to return
_MOST_DELETED = 20 * PAGE  # in one round
_STOMP_SESSION = rows.key_of(f"{RESERVED_ID_PREFIX}stomp~(")

_Request = tuple[Hold, Change, Callable[[bool], None] | None]


class _Store(Protocol):
    database: Database
    gateway: str
    trouble: str | None


class Holders:
    def __init__(self, store: _Store, tasks: Tasks) -> None:
        self._store, self._database, self._tasks = store, store.database, tasks
        self._gateway = store.gateway  # under which the rows were written
        self._here: dict[str, list[Hold]] = {}  # by client ID
        self._requests: list[_Request] = []
        self._overdue: dict[tuple[str, str], Change] = {}  # by client ID and holder
        self._remembered: Cache[str, Holding] = Cache(_MOST_REMEMBERED, lambda key, _: 700 + len(key))
        self._has_adopted = False
        self._turn = asyncio.Lock()

    # What sessions call. `IdHolders` describes each.

    def check(self, client_id: str, holder: str, done: Callable[[bool], None]) -> None:
        self._ask(Hold(client_id, holder), Change(holder, proven=True), done)

    def is_taken_here(self, client_id: str, holder: str) -> bool:
        return any(each.connected and each.holder != holder for each in self._here.get(client_id, ()))

    def reserve(self, hold: Hold, proven: bool, done: Callable[[bool], None]) -> None:
        self._list(hold)
        self._ask(hold, Change(hold.holder, claims=True, proven=proven), done)

    def confirm(self, hold: Hold, expiry: int | None, done: Callable[[bool], None]) -> None:
        hold.connected, hold.expiry = True, expiry
        self._list(hold)
        if hold.holder or hold.takes or hold.follows_another:
            self._ask(hold, _confirmation(hold, hold.takes), done)

    def keep(self, hold: Hold, name: str, expiry: int) -> None:
        if hold.holder:
            self._ask(hold, Change(hold.holder, durable={name: expiry}))

    def release(self, hold: Hold, expiry: int | None = None) -> None:
        if not hold.is_listed:
            return
        hold.is_listed, others = False, self._here[hold.client_id]
        others.remove(hold)
        if not others:
            del self._here[hold.client_id]
        # Only a DISCONNECT changes the expiry. Otherwise a newer connection's must stand.
        durable = {MQTT_SESSION: expiry} if hold.connected and expiry is not None and expiry != hold.expiry else {}
        self._ask(hold, Change(hold.holder, leaves=hold.connected, durable=durable))

    # What the replica calls. Each raises StoreError.

    async def catch_up(self) -> None:
        """Write all that is still unwritten."""
        if self._gateway != self._store.gateway:  # the store has lost this gateway, or given it up for dead
            self._gateway = self._store.gateway
            async for here in in_turns(list(self._here.values())):
                for hold in (each for each in here if each.connected):
                    self._overdue.setdefault((hold.client_id, hold.holder), _confirmation(hold, takes=False))
        await self._serve()
        for _ in range(0, len(self._overdue), PAGE):  # what fails again waits for the next call
            if self._store.trouble:
                return
            page = [(whose, self._overdue.pop(whose)) for whose in list(islice(self._overdue, PAGE))]
            self._requests[:0] = [(Hold(*whose), change, None) for whose, change in page]
            await self._serve()
        if not self._has_adopted:
            await self._adopt_stomp_sessions()

    async def clear_up(self) -> None:
        now = self._database.now()

        def expire(_: str, value: bytes | None) -> Keep | None:
            holding = Holding.read(value)  # whose client may just have returned
            return Keep.AS_IT_IS if holding and (holding.gateways or holding.is_firm(now)) else None

        await self._database.update(await self._database.find(holdings.DUE, latest=now, most=_MOST_DELETED), expire)

    async def orphan(self, gateway: str) -> None:
        """A gateway has died, and its connections with it."""

        def leave(_: str, value: bytes | None) -> Row | Keep | None:
            holding = Holding.read(value)
            now = self._database.now()
            return replace(holding, gateways=holding.without(gateway), left=now).row() if holding else None

        await self._database.update(await self._database.find(holdings.held_at(gateway)), leave)

    # Batches

    def _list(self, hold: Hold) -> None:
        if hold.holder and not hold.is_listed:
            hold.is_listed = True
            self._here.setdefault(hold.client_id, []).append(hold)

    def _ask(self, hold: Hold, change: Change, done: Callable[[bool], None] | None = None) -> None:
        if not self._requests:
            self._tasks.start("client IDs", self._serve())
        self._requests.append((hold, change, done))

    async def _serve(self) -> None:
        async with self._turn:
            requests, self._requests = self._requests, []
            batch = _Batch(requests, self._here, self._store.gateway, self._database.now())
            try:
                if self._store.trouble:  # which would make each login wait for a timeout
                    raise StoreError(self._store.trouble)
                await self._write(batch)
            except StoreError:
                self._make_do(batch)
            for client_id, holding in batch.results.items():
                if holding and (holding.durable or client_id in self._remembered):
                    self._remembered.put(client_id, replace(holding, gateways={}))
            async for position, (_, _, done) in in_turns(list(enumerate(requests))):
                if done:
                    done(batch.is_granted[position])

    async def _write(self, batch: "_Batch") -> None:
        ids = {holdings.key_of(client_id): client_id for client_id in batch.positions}
        sessions = await rows.read_sessions(self._database, map(rows.key_of, batch.newcomers))

        def edit(key: str, value: bytes | None) -> Row | Keep | None:
            before, session = Holding.read(value), sessions.get(rows.key_of(ids[key]))
            if before is None and session:
                asking = batch.requests[batch.positions[ids[key]][0]][0].holder
                before = Holding.implied_by(session, MQTT_SESSION, batch.now, asking)
            after = batch.apply(ids[key], before)
            return Keep.AS_IT_IS if after is None or after == before else after.row()

        await self._database.update(ids, edit)

    def _make_do(self, batch: "_Batch") -> None:
        """Judge by what this gateway has seen, and write later."""
        for client_id, positions in batch.positions.items():
            known = self._remembered.get(client_id)
            if first := next((each for each in self._here.get(client_id, ()) if each.connected), None):
                known = known if known and known.holder == first.holder else Holding(first.holder)
                known = replace(known, gateways={self._gateway: True})
            batch.apply(client_id, known)
            for hold, change, _ in (batch.requests[position] for position in positions if batch.is_granted[position]):
                earlier = self._overdue.pop((client_id, hold.holder), change)
                if hold.holder and len(self._overdue) < _MOST_OVERDUE:
                    self._overdue[client_id, hold.holder] = Change(
                        hold.holder,
                        claims=earlier.claims or change.claims,
                        takes=earlier.takes or change.takes,
                        leaves=earlier.leaves or change.leaves,
                        durable=earlier.durable | change.durable,
                    )

    async def _adopt_stomp_sessions(self) -> None:
        """Give rows to the IDs of durable subscriptions from before there were any. A login cannot look those up."""
        keys = [key for key in await self._database.find(rows.ABSENT) if key.startswith(_STOMP_SESSION)]
        implied: dict[str, Holding] = {}
        async for key, session in in_turns(list((await rows.read_sessions(self._database, keys)).items())):
            client_id, name = ast.literal_eval(key[len(_STOMP_SESSION) - 1 :])
            if holding := Holding.implied_by(session, name, self._database.now()):
                earlier = implied.get(holdings.key_of(client_id), holding)
                implied[holdings.key_of(client_id)] = replace(holding, durable=earlier.durable | holding.durable)
        await self._database.update(implied, lambda key, value: Keep.AS_IT_IS if value else implied[key].row())
        self._has_adopted = True


class _Batch:
    """Requests in order, with what was true of this gateway's connections when they were taken up."""

    def __init__(self, requests: list[_Request], here: dict[str, list[Hold]], gateway: str, now: float) -> None:
        self.requests, self.now, self._gateway = requests, now, gateway
        self.is_granted = [False] * len(requests)
        self.results: dict[str, Holding | None] = {}
        self.newcomers = {hold.client_id for hold, _, done in requests if done}
        self.positions: dict[str, list[int]] = {}
        for position, (hold, _, _) in enumerate(requests):
            self.positions.setdefault(hold.client_id, []).append(position)
        self._presence: dict[tuple[str, str], bool] = {}
        for hold in (each for client_id in self.positions for each in here.get(client_id, ())):
            whose = hold.client_id, hold.holder
            self._presence[whose] = self._presence.get(whose, False) or hold.connected

    def apply(self, client_id: str, holding: Holding | None) -> Holding | None:
        """It is called again if another gateway has written meanwhile."""
        for position in self.positions[client_id]:
            hold, change, done = self.requests[position]
            self.is_granted[position] = not change.is_barred_by(holding, self.now)
            hold.follows_another |= bool(holding and holding.durable and holding.holder != hold.holder)
            if change.claims or done is None:
                holding = change.applied(holding, self._gateway, self._presence.get((client_id, hold.holder)), self.now)
        self.results[client_id] = holding
        return holding


def _confirmation(hold: Hold, takes: bool) -> Change:
    durable = {} if hold.expiry is None else {MQTT_SESSION: hold.expiry}
    return Change(hold.holder, claims=True, proven=True, takes=takes, durable=durable)
