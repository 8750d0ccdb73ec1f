"""Guesses at real clients of a generic one's kind, the most readable first."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from sluicegate.analysis.reasoning.marks import fill, has_wild_mark, marks_in
from sluicegate.analysis.reasoning.population import ALT_NAME, COMMON_NAME, GROUP_ID, USER_ID, Generic
from sluicegate.identity import Client
from sluicegate.policy.patterns import Pattern, Variable

_LETTERS = "xyzuvw"
_MOST_HINTS = 24
_MOST_TOKENS = 8  # in a pattern that is solved for its variables by backtracking


def instances(generic: Generic, hints: Sequence[str]) -> Iterator[Client]:
    """`hints` are pieces of text that some pattern treats specially."""
    applicant = generic.applicant
    claims = [value for name in applicant.claims for value in applicant.claim_values(name)]
    values = (applicant.id, applicant.user, applicant.common_name, *applicant.groups, *claims, applicant.virtual_host)
    marks = list(dict.fromkeys(marks_in("".join((*values, *applicant.alt_names)))))
    plain = {each: _LETTERS[n % len(_LETTERS)] + str(n // len(_LETTERS) or "") for n, each in enumerate(marks)}

    def filled(filling: dict[str, str], base: Client = applicant) -> Client:
        return _tied(_filled(base, (plain | filling).__getitem__), generic.ties)

    first = filled({})
    if len(first.groups) > 1:
        yield replace(first, id=first.id or "client", groups=first.groups[:1])
    if not first.id:
        yield replace(first, id="client")
    yield first
    yield filled({each: f"q{n}j7" for n, each in enumerate(marks)})
    for each in filter(has_wild_mark, marks):
        yield filled({each: f"{plain[each]}/{plain[each]}"})
    for hint in (*hints[:_MOST_HINTS], ""):
        yield from (filled({each: hint}) for each in marks)
        if hint and marks_in(applicant.id):
            yield filled({}, replace(applicant, id=hint))
        if hint and marks_in(applicant.user):
            yield filled({}, replace(applicant, user=hint))
    yield filled(dict.fromkeys(marks, "x"))


def _filled(client: Client, filling: Callable[[str], str]) -> Client:
    return replace(
        client,
        id=fill(client.id, filling),
        user=fill(client.user, filling),
        common_name=fill(client.common_name, filling),
        alt_names=tuple(filter(None, (fill(name, filling) for name in client.alt_names))),
        virtual_host=fill(client.virtual_host, filling),
        groups=tuple(filter(None, (fill(group, filling) for group in client.groups))),
        claims={name: [fill(value, filling) for value in client.claim_values(name)] for name in client.claims},
    )


def _tied(client: Client, ties: Sequence[Pattern]) -> Client:
    """The client with the values that its ID calls for."""
    for tie in ties:
        variables = [token for token in tie.tokens if isinstance(token, Variable)]
        parts = (
            re.escape(t) if isinstance(t, str) else "(.+?)" if isinstance(t, Variable) else ".*" for t in tie.tokens
        )
        found = re.fullmatch("".join(parts), client.id[:64]) if len(tie.tokens) <= _MOST_TOKENS else None
        for variable, value in zip(variables, found.groups() if found else (), strict=False):
            if variable == USER_ID:
                client = replace(client, user=value)
            elif variable == COMMON_NAME:
                client = replace(client, common_name=value)
            elif variable == ALT_NAME:
                client = replace(client, alt_names=(*client.alt_names, value))
            elif variable == GROUP_ID:
                client = replace(client, groups=(*client.groups, value))
            elif (claim := variable.name.removeprefix("Claim.")) != variable.name:
                client = replace(client, claims={**client.claims, claim: [*client.claim_values(claim), value]})
    return client
