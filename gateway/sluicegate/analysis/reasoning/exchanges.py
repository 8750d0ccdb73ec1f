"""The few exchanges that stand for all: whatever policies hold on another, no more hold on one of these."""

from collections.abc import Iterable, Iterator, Sequence

from sluicegate.analysis.reasoning.marks import Budget
from sluicegate.analysis.reasoning.names import Alphabet, NameSearch, Region, forms
from sluicegate.analysis.reasoning.population import SINGLE_VALUED
from sluicegate.analysis.reasoning.regions import Use, values_of
from sluicegate.policy.exchanges import BROKERS_EXCHANGES, DEFAULT_EXCHANGES
from sluicegate.policy.matching import Wildcard
from sluicegate.resources.vocabulary import TOPIC_EXCHANGE

_DEFAULT = Region(((TOPIC_EXCHANGE,),), takes_dollar=True)


def sample_exchanges(uses: Sequence[Use], rivals: Iterable[Use], generic: bool, budget: Budget) -> Iterator[str]:
    """Exchanges on which all of `uses` hold, with each smallest set of the `rivals` that can hold beside them."""
    if all(use.policy.exchanges is DEFAULT_EXCHANGES for use in uses):
        yield TOPIC_EXCHANGE
        return
    within = [_region(use, any_group=generic and use is not uses[0]) for use in uses]

    def find(also: Sequence[Region], without: Iterable[Region]) -> str | None:
        search = NameSearch([*within, *also], Alphabet(), budget)
        for region in without:
            search.exclude(region)
        return search.shortest()

    if find([_DEFAULT], ()):  # it alone has the gateway's own destinations
        yield TOPIC_EXCHANGE
    regions = list(dict.fromkeys(map(_region, rivals)))
    waiting: list[frozenset[Region]] = [frozenset([_DEFAULT])]
    seen = set(waiting)
    while waiting:
        if (name := find((), without := waiting.pop())) is None:
            continue
        yield name
        for region in regions:
            if (more := without | {region}) not in seen and _holds(region, name, budget):
                seen.add(more)
                waiting.append(more)


def _holds(region: Region, name: str, budget: Budget) -> bool:
    search = NameSearch([Region(((name,),), takes_dollar=True)], Alphabet(), budget)
    search.exclude(region)
    return search.shortest() is None


def _region(use: Use, any_group: bool = False) -> Region:
    exchanges, values = use.policy.exchanges, values_of(use)
    values |= {each: [Wildcard.LEVEL] for each in values if any_group and each not in SINGLE_VALUED}
    exceptions = [form for pattern in exchanges.excepted for form in forms(pattern, {})]
    exceptions += [(BROKERS_EXCHANGES, Wildcard.ANY)] * exchanges.pattern.has_wildcards
    return Region(tuple(forms(exchanges.pattern, values)), tuple(exceptions), takes_dollar=True)
