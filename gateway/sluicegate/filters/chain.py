"""Running filters in order: all must pass, and the first that does not ends the chain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import perf_counter

from sluicegate.filters.api import Check, QueryError, Verdict
from sluicegate.filters.errors import ContentError
from sluicegate.filters.message import Message
from sluicegate.filters.mime import MimeSet
from sluicegate.filters.registry import find_type
from sluicegate.identity import Client
from sluicegate.resources.access_filter import AccessFilterSpec
from sluicegate.resources.vocabulary import Mode, Stage

_PASS, _REJECT, _UNKNOWN = Verdict.PASS, Verdict.REJECT, Verdict.UNKNOWN


@dataclass(slots=True)
class FilterStats:
    passed: int = 0
    rejected: int = 0
    failed: int = 0
    seconds: float = 0.0


@dataclass(slots=True, eq=False)
class Step:
    """One compiled filter."""

    name: str
    check: Check
    mime_types: MimeSet | None = None  # None for every type
    negate: bool = False
    audit: bool = False
    transforms: bool = False
    stages: tuple[Stage, ...] = tuple(Stage)
    spec: AccessFilterSpec | None = None  # None for a step that no AccessFilter declares
    on_reject: str = "Drop"
    on_error: str = "Drop"
    rejection: str = ""  # the reason to give
    stats: FilterStats = field(default_factory=FilterStats)

    @property
    def is_missing(self) -> bool:
        """Whether it stands in for a filter that does not exist."""
        return self.spec is None and self.on_error == "Disconnect"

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


def scope(entries: Sequence[str]) -> MimeSet | None:
    types = MimeSet(entries)
    return None if types.everything else types


def compile_filter(name: str, spec: AccessFilterSpec) -> Step:
    """Raises QueryError if the type is unknown, or refuses the query or an option."""
    kind = find_type(spec.type, spec.version)
    return Step(
        name,
        compiled(lambda: kind.compile(spec.query, dict(spec.options))),
        scope(spec.mime_types or kind.mime_types),
        negate=spec.negate,
        audit=spec.mode is Mode.AUDIT,
        transforms=kind.transforms,
        stages=spec.stages or ((Stage.DELIVER,) if kind.transforms else tuple(Stage)),
        spec=spec,
        on_reject=spec.on_reject or "Drop",
        on_error=spec.on_error or "Drop",
        rejection=f"rejected by filter {name}",
    )


def compiled(compile_query: Callable[[], Check]) -> Check:
    """Call a type's compiler. A plugin may raise anything for a bad query; callers see only QueryError."""
    try:
        check = compile_query()
    except QueryError:
        raise
    except (Exception, SystemExit) as error:
        raise QueryError(str(error) or type(error).__name__) from error
    if not callable(check):
        raise QueryError("the filter type compiled it to something that cannot be called", "mend the plugin")
    return check


def content_types_step(policy: str, entries: Sequence[str]) -> Step:
    allowed = MimeSet(entries)
    return Step(
        "contentTypes",
        lambda message, _: _PASS if message.content_type in allowed else _REJECT,
        rejection=f"policy {policy} takes only the content types {', '.join(entries)}",
    )


def missing_step(name: str) -> Step:
    """Stands in for a filter that is listed but does not exist: skipping it would let everything through."""

    def fail(_message: Message, _client: Client) -> Verdict:
        raise ContentError("the filter does not exist")

    return Step(name, fail, on_error="Disconnect")


def run_chain(
    steps: Sequence[Step], message: Message, client: Client, audited: Callable[[Stop], None] | None = None
) -> Message | Stop:
    """The message as it leaves the last step, or where it stopped. `audited` hears what steps in Audit mode say."""
    for step in steps:
        if step.mime_types is not None and message.content_type not in step.mime_types:
            continue
        stats, started = step.stats, perf_counter()
        try:
            result: object = step.check(message, client)
        except (Exception, SystemExit) as error:
            result = error
        stats.seconds += perf_counter() - started
        if result is (_REJECT if step.negate else _PASS):
            stats.passed += 1
            continue
        if result is _REJECT or result is _PASS or result is _UNKNOWN:
            stats.rejected += 1
            stop = Stop(step, step.rejection)
        elif type(result) is bytes and not step.negate:
            stats.passed += 1
            message = message if step.audit else message.with_content(result)
            continue
        else:
            stats.failed += 1
            stop = Stop(step, f"filter {step.name} failed: {_describe(result)}", failed=True)
        if not step.audit:
            return stop
        if audited:
            audited(stop)
    return message


def _describe(result: object) -> str:
    if isinstance(result, ContentError):
        return str(result)
    if isinstance(result, bytes):
        return "it returned new content, which cannot be negated"
    # The text of a plugin's exception may quote the message, so only its type is told.
    return f"it {'raised' if isinstance(result, BaseException) else 'returned'} {type(result).__name__}"
