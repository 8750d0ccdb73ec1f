"""Running a pattern backwards: which values of its variables make it match a name, and which clients have those."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sluicegate.analysis.reasoning.marks import Budget
from sluicegate.analysis.reasoning.population import CLIENT_ID, SINGLE_VALUED, name_pattern
from sluicegate.policy.matching import Wildcard
from sluicegate.policy.patterns import Token, Variable
from sluicegate.policy.templates import literal

Values = Mapping[Variable, str]
Kind = list[dict[str, Any]]  # criteria as manifests write them, all of which hold for a kind of client

_FIELDS = {
    "ClientID": "clientIDs",
    "UserID": "userIDs",
    "CommonName": "commonNames",
    "SubjectAltName": "subjectAltNames",
    "GroupID": "groupIDs",
}


def solutions(tokens: Sequence[Token], name: str, reserved: str, known: Values, budget: Budget) -> list[Values]:
    """Each way to extend `known` so that the tokens match the name, or cover the topic filter. Raises TooHard."""
    states = {(0, tuple(known.items())): None}
    for token in tokens:
        reached: dict[tuple[int, tuple[tuple[Variable, str], ...]], None] = {}
        for at, values in states:
            for end, solved in _steps(token, name, at, reserved, dict(values)):
                budget.spend(1 + len(solved) // 64)
                reached[end, (*values, (token, solved)) if solved and isinstance(token, Variable) else values] = None
        states = reached
    return [dict(values) for at, values in states if at == len(name)]


def _steps(token: Token, name: str, at: int, reserved: str, values: Values) -> Iterator[tuple[int, str]]:
    """Where a token that begins at `at` can end, each with the value that an unsolved variable takes."""
    if isinstance(token, Variable) and token not in values:
        for end in range(at, len(name)):
            if name[end] in reserved:
                return
            yield end + 1, name[at : end + 1]
    elif token is Wildcard.ANY:
        yield from ((end, "") for end in range(at, len(name) + 1))
    elif token is Wildcard.REST:
        if name[at : at + 1] in ("", "/"):
            yield len(name), ""
    elif token is Wildcard.LEVEL:
        if not name.startswith("#", at):
            yield (name + "/").index("/", at), ""
    elif name.startswith(text := values[token] if isinstance(token, Variable) else token, at):
        yield at + len(text), ""


def written(tokens: Sequence[Token], values: Values) -> str:
    """The pattern's text, with the variables that have a value filled in."""
    pieces = (values.get(token, token) if isinstance(token, Variable) else token for token in tokens)
    return "".join(
        literal(piece) if isinstance(piece, str) else piece.value if isinstance(piece, Wildcard) else str(piece)
        for piece in pieces
    )


def narrowed(criteria: dict[str, Any], values: Values, budget: Budget) -> Iterator[Kind]:
    """The kinds of client that meet the criteria and have these values. Raises TooHard."""
    single = {variable: value for variable, value in values.items() if variable in SINGLE_VALUED}
    patterns = [name_pattern(text) for text in criteria.get("clientIDs", ())]
    ties: list[Values] = [{}]
    if patterns and CLIENT_ID in values:
        # An ID such as `${UserID}-*` says who the client is, too.
        client_id = values[CLIENT_ID]
        fitting = (each for each in patterns if each.variables or each.matches(client_id))
        ties = [tie for each in fitting for tie in solutions(each.tokens, client_id, "", single, budget)]
        ties = [single] if single in ties else ties
        criteria = criteria | {"clientIDs": ["*"]}
    elif patterns:
        criteria = criteria | {"clientIDs": [written(each.tokens, single) for each in patterns]}
    for tie in ties:
        kind = [dict(criteria)]
        if all(_require(kind, variable, value) for variable, value in dict.fromkeys((*values.items(), *tie.items()))):
            yield kind


def having(variable: Variable, patterns: list[str]) -> dict[str, Any]:
    """The criterion that a client's value for the variable matches one of the patterns."""
    if field := _FIELDS.get(variable.name):
        return {field: patterns}
    return {"claims": {variable.name.removeprefix("Claim."): patterns}}


def _require(kind: Kind, variable: Variable, value: str) -> bool:
    """Add that the client has the value. False if the criteria rule that out."""
    first = holder = kind[0]
    if (field := _FIELDS.get(variable.name)) is None:
        field = variable.name.removeprefix("Claim.")
        holder = first["claims"] = dict(first.get("claims", {}))
    texts = holder.get(field, ["*"])
    if any(name_pattern(text).matches(value) for text in texts):
        holder[field] = [literal(value)]
    elif variable not in SINGLE_VALUED or (field == "userIDs" and any(":" in text for text in texts)):
        kind.append(having(variable, [literal(value)]))  # one more group, or the user that a `VHOST:USER` names
    else:
        return False
    return True
