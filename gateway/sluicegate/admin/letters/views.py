"""Kept letters as JSON, for the commands and the console. Each coroutine raises StoreError and UnknownLetter."""

import base64
from collections.abc import AsyncIterator

from sluicegate.resources.vocabulary import TOPIC_EXCHANGE
from sluicegate.state.backend import StoreError
from sluicegate.state.letter_format import Summary, timestamp
from sluicegate.state.letters import Letters, Selection, UnknownLetter

Object = dict[str, object]


async def listing(letters: Letters, selection: Selection) -> AsyncIterator[Object]:
    """Pages of letters, oldest first, each with how far the listing has come."""
    names, done = await letters.select(selection), 0
    async for page in letters.summaries(names, selection):
        done += len(page)
        yield {"letters": [_listed(*each) for each in page.items()], "done": done, "of": len(names)}


async def newest(letters: Letters, most: int) -> Object:
    """The last letters, newest first, and how many there are in all."""
    names = await letters.select(Selection())
    found = [_listed(*each) async for page in letters.summaries(names[-most:], Selection()) for each in page.items()]
    return {"letters": found[::-1], "total": len(names)}


async def whole(letters: Letters, name: str) -> Object:
    await letters.flush()
    originals = await letters.originals([name])
    if name not in originals:
        raise UnknownLetter(name)
    summaries = [each async for page in letters.summaries([name], Selection()) for each in page.values()]
    if not (summaries and (original := originals[name])):
        raise StoreError("the letter is damaged; drop it")
    summary = summaries[0]
    shown = _listed(name, summary) | {"user": summary.user, "revision": summary.revision, "retain": summary.retain}
    shown |= {"qos": original.qos, "contentType": original.content_type}
    if original.exchange != TOPIC_EXCHANGE:
        shown["exchange"] = original.exchange
    shown["properties"] = dict(reversed(original.properties))
    try:
        return shown | {"content": original.content.decode()}
    except UnicodeDecodeError:
        return shown | {"contentBase64": base64.b64encode(original.content).decode()}


def _listed(name: str, summary: Summary) -> Object:
    facts = summary.model_dump(include={"stage", "destination", "filter", "reason", "client"})
    return {"id": name, "time": timestamp(summary.time), **facts}
