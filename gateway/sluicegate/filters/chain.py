"""Running filters in order: all must pass, and the first that does not ends the chain."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any, Protocol, TypeVar, cast

from sluicegate.filters.api import (
    AsyncCheck,
    Check,
    DocumentCondition,
    ExplainedCheck,
    FilterType,
    Links,
    QueryError,
    Reads,
    Verdict,
)
from sluicegate.filters.errors import ContentError, Unavailable
from sluicegate.filters.message import Message
from sluicegate.filters.mime import MimeSet
from sluicegate.filters.registry import find_type, is_built_in
from sluicegate.filters.scope import Scope, scope_of
from sluicegate.identity import Client
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.vocabulary import Mode, Stage

_PASS, _REJECT = Verdict.PASS, Verdict.REJECT
USUAL_TIMEOUT = 1.0
_LONGEST_EXPLAINED = 256 * 2**10  # explaining may gather an error for each value, which a verdict does not
_LONGEST_EXPLANATION = 400
_Result = TypeVar("_Result")


class FilterCaller(Protocol):
    """Runs work that enters a filter type. Types are promised one thread, so compiling on another must hand it over."""

    def __call__(self, work: Callable[[], _Result], /) -> _Result: ...


def call_here(work: Callable[[], _Result]) -> _Result:
    return work()


@dataclass(slots=True)
class FilterStats:
    passed: int = 0
    rejected: int = 0
    failed: int = 0
    seconds: float = 0.0


@dataclass(slots=True)
class FilterSecret:
    """The key of a filter. A gateway keeps it in step with the Secret."""

    name: str
    key: bytes = field(default=b"", repr=False)

    def read(self) -> bytes:
        if not self.key:
            raise Unavailable(f"Secret {self.name} has no key")
        return self.key


@dataclass(frozen=True, slots=True)
class Wait:
    """Why a filter may not be able to answer at once: its check is async, or its type has yet to start."""

    kind: FilterType
    is_async: bool
    seconds: float


def wait_of(kind: FilterType, check: object, timeout: float | None = None) -> Wait | None:
    is_async = inspect.iscoroutinefunction(check) or inspect.iscoroutinefunction(type(check).__call__)
    has_lifecycle = (type(kind).start, type(kind).close) != (FilterType.start, FilterType.close)
    return Wait(kind, is_async, timeout or USUAL_TIMEOUT) if is_async or has_lifecycle else None


@dataclass(slots=True, eq=False)
class Step:
    """One compiled filter."""

    name: str
    check: Check
    scope: Scope | None = None  # None for every message
    negate: bool = False
    audit: bool = False
    transforms: bool = False
    stages: tuple[Stage, ...] = tuple(Stage)
    spec: AccessFilterSpec | None = None  # None for a step that no AccessFilter declares
    on_reject: str = "Drop"
    on_error: str = "Drop"
    rejection: str = ""  # the reason to give
    stats: FilterStats = field(default_factory=FilterStats)
    reads: Reads = Reads.NOTHING
    on_fault: str = "Drop"  # for a plugin that fails by no fault of the content
    shared_as: object = None  # the key of its outcome in a shared message, if that is the same for every subscriber
    schemas: Mapping[str, str] | None = None  # the shared definitions that it was compiled with
    secret: FilterSecret | None = None
    wait: Wait | None = None
    explain: Callable[[Message], str] | None = None
    key: Hashable = field(default_factory=object)  # of its outcomes in a message's `answers`; its copies have the same
    unpacks: bool = field(init=False)
    reads_envelope: bool = field(init=False)

    def __post_init__(self) -> None:
        # Testing a flag is slow, and these are needed for each message.
        reads = self.reads
        self.unpacks = bool(reads & (Reads.BYTES | Reads.DOCUMENT | Reads.SIZE)) and Reads.PACKED not in reads
        self.reads_envelope = Reads.ENVELOPE in reads

    @property
    def is_missing(self) -> bool:
        """Whether it stands in for a filter that does not exist."""
        return self.spec is None and self.on_error == "Disconnect"

    @property
    def reads_client(self) -> bool:
        return Reads.CLIENT in self.reads

    def judges_empty(self, stage: Stage, retain: bool) -> bool:
        """Whether it runs on a message without content, which is how a retained one is deleted."""
        if stage is Stage.DELIVER:
            return Reads.DOCUMENT not in self.reads
        return not (retain and self.reads & (Reads.BYTES | Reads.DOCUMENT))

    @property
    def drops_by_default(self) -> bool:
        """Whether it can reject a message, and its manifest does not say what then becomes of it."""
        return self.spec is not None and self.spec.on_reject is None and not self.transforms and not self.audit


@dataclass(slots=True)
class Stop:
    """Where a chain ended, and why. The reason never quotes content."""

    step: Step
    reason: str
    failed: bool = False
    is_fault: bool = False  # of the filter rather than of the content
    is_unavailable: bool = False  # it lacks a schema or a Secret

    @property
    def disposal(self) -> str:
        if self.is_unavailable:
            return (self.step.spec and self.step.spec.on_error) or "Disconnect"
        return self.step.on_fault if self.is_fault else self.step.on_error if self.failed else self.step.on_reject


def compile_filter(
    name: str, spec: AccessFilterSpec, limited: bool = False, schemas: Mapping[str, str] | None = None
) -> Step:
    """Raises QueryError if the type is unknown, or refuses the query or an option. `limited` is for a team's filter.

    Without the `schemas` that it lists, a filter is only judged, and must not be run.
    """
    kind = find_type(spec.type, spec.version)
    secret = FilterSecret(spec.secret_name) if spec.secret_name else None
    links = Links(schemas if spec.schemas else {}, secret.read if secret else None, limited)
    check, reads = compiled(lambda: kind.compile_linked(spec.query, dict(spec.options), links)), kind.reads(spec.query)
    wait = wait_of(kind, check, spec.timeout)
    return Step(
        name,
        check.check if isinstance(check, ExplainedCheck) else check,
        scope_of(kind.mime_types, spec.mime_types),
        negate=spec.negate,
        audit=spec.mode is Mode.AUDIT,
        transforms=kind.transforms,
        stages=spec.stages or ((Stage.DELIVER,) if kind.transforms else tuple(Stage)),
        spec=spec,
        on_reject=spec.on_reject or "Drop",
        on_error=spec.on_error or "Drop",
        rejection=f"rejected by filter {name}",
        reads=reads,
        # If content could make a built-in type fail, disconnecting for it would let one message end every subscriber.
        on_fault=spec.on_error or ("Drop" if is_built_in(spec.type) else "Disconnect"),
        shared_as=None if Reads.CLIENT in reads or wait else object(),  # a service may answer otherwise next time
        schemas=schemas,
        secret=secret,
        wait=wait,
        explain=check.explain if isinstance(check, ExplainedCheck) and not spec.negate else None,
    )


def without_secret(step: Step) -> Step:
    """The step for the tools, with a key of its own: whoever may try requests must not learn real pseudonyms."""
    if step.secret and step.spec:
        twin = compile_filter(step.name, step.spec, schemas=step.schemas)
        assert twin.secret
        twin.secret.key = b"not the real key"
        return replace(step, check=twin.check, secret=None, shared_as=None)
    return step


def in_policy(steps: Sequence[Step], delivers: bool) -> list[Step]:
    """A policy's own filters, with the defaults that follow from the policy. `delivers` if it grants any reading."""
    conditions = {step: step.scope for step in steps if step.scope and _is_document_condition(step)}
    enforced = {each for step, scope in conditions.items() if not step.audit for each in scope.formats}
    adapted = []
    for step in steps:
        if (scope := conditions.get(step)) and len(enforced.union(scope.formats)) == 1:
            step = replace(step, scope=replace(scope, takes_unlabelled=True))
        elif step.transforms and step.spec and step.spec.stages is None and not delivers:
            step = replace(step, stages=(Stage.PUBLISH,))
        adapted.append(step)
    return adapted


def _is_document_condition(step: Step) -> bool:
    return step.spec is not None and isinstance(find_type(step.spec.type, step.spec.version), DocumentCondition)


def compiled(compile_query: Callable[[], Check | AsyncCheck]) -> Check:
    """Call a type's compiler. A plugin may raise anything for a bad query; callers see only QueryError."""
    try:
        check = compile_query()
    except QueryError:
        raise
    except (Exception, SystemExit) as error:
        raise QueryError(str(error) or type(error).__name__) from error
    if inspect.iscoroutine(check):
        check.close()
        raise QueryError("the filter type's compile is async", "make it a plain def")
    if not callable(check):
        raise QueryError("the filter type compiled it to something that cannot be called", "mend the plugin")
    return cast(Check, check)


def content_types_step(policy: str, entries: Sequence[str]) -> Step:
    allowed = MimeSet(entries)
    return Step(
        "contentTypes",
        lambda message, _: _PASS if message.content_type in allowed else _REJECT,
        rejection=f"policy {policy} takes only the content types {', '.join(entries)}",
        reads=Reads.DOCUMENT | Reads.PACKED,  # the type says what the document is, and an empty message has none
    )


def missing_step(name: str, reason: str | None = None) -> Step:
    """Stands in for a filter that is listed but does not exist: skipping it would let everything through."""

    def fail(_message: Message, _client: Client) -> Verdict:
        raise ContentError(reason or "the filter does not exist")

    return Step(name, fail, on_error="Disconnect")


def run_chain(
    steps: Sequence[Step], message: Message, client: Client, audited: Callable[[Stop], None] | None = None
) -> Message | Stop:
    """The message as it leaves the last step, or where it stopped. `audited` hears what steps in Audit mode say."""
    answers = message.answers
    for step in steps:
        if step.scope is not None and not step.scope.sees(message):
            continue
        stats, outcomes = step.stats, message.outcomes if step.shared_as else None
        if outcomes is not None and message.common and not step.reads_envelope:
            outcomes = message.common.outcomes
        shared_as = step.shared_as if step.secret is None else (step.shared_as, step.secret.key)
        outcome = answers.get((step.key, message.content)) if answers else outcomes.get(shared_as) if outcomes else None
        if outcome is None:
            started = perf_counter()
            outcome = run_step(step, message, client)
            stats.seconds += perf_counter() - started
            if outcomes is not None and not (type(outcome) is Stop and outcome.is_fault):
                outcomes[shared_as] = outcome
        if type(outcome) is not Stop:
            stats.passed += 1
            message = message if outcome is _PASS else message.with_content(outcome)
            continue
        stats.failed += outcome.failed
        stats.rejected += not outcome.failed
        if not step.audit:
            return outcome
        if audited:
            audited(outcome)
    return message


def run_step(step: Step, message: Message, client: Client) -> Any:
    """PASS, new content, or a Stop."""
    try:
        result: object = step.check(message.unpacked() if message.coding and step.unpacks else message, client)
    except (Exception, SystemExit) as error:
        return stop_for(step, error)
    return _PASS if result is _PASS and not step.negate else outcome_of(step, message, result)


def stop_for(step: Step, error: BaseException) -> Stop:
    """No exception is kept: its traceback would hold the content."""
    if isinstance(error, ContentError):
        return failure(step, str(error), is_fault=False)
    if isinstance(error, Unavailable):
        return replace(failure(step, str(error)), is_unavailable=True)
    return failure(step, f"it raised {type(error).__name__}")  # its text may quote the message


def outcome_of(step: Step, message: Message, result: object) -> Any:
    """What a check's result means for the message."""
    if result is (_REJECT if step.negate else _PASS):
        return _PASS
    if type(result) is Verdict:
        return Stop(step, _rejection(step, message))
    if inspect.iscoroutine(result):
        result.close()
        return failure(step, "it returned a coroutine, but its check is no async def")
    if type(result) is not bytes:
        return failure(step, f"it returned {type(result).__name__}")
    if step.negate:
        return failure(step, "it returned new content, which cannot be negated")
    return _PASS if step.audit else message.packed(result) if message.coding else result


def _rejection(step: Step, message: Message) -> str:
    """A verdict stands, whatever becomes of explaining it."""
    if step.explain is None:
        return step.rejection
    with suppress(Exception):
        if len((plain := message.unpacked()).content) <= _LONGEST_EXPLAINED:
            return f"{step.rejection}: {step.explain(plain)[:_LONGEST_EXPLANATION]}".removesuffix(": ")
    return step.rejection


def failure(step: Step, reason: str, is_fault: bool = True) -> Stop:
    return Stop(step, f"filter {step.name} failed: {reason}", failed=True, is_fault=is_fault)
