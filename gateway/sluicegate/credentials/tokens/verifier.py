"""From a password to a verified token: finding its issuer, and that issuer's keys."""

import asyncio
from collections.abc import Callable, Sequence

from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.secrets import SecretError
from sluicegate.credentials.tokens.checking import LARGEST_TOKEN, UNKNOWN_SIGNER, Unverified, check
from sluicegate.credentials.tokens.published import PublishedKeys
from sluicegate.engine.decisions import Refusal, denied, failed
from sluicegate.engine.login import Token
from sluicegate.resources.authentication import TokenIssuer
from sluicegate.tasks import Tasks

Verdict = Token | Refusal | None

# Why is in the log already, and is not for a client that has yet to prove who it is.
_WITHOUT_KEYS = failed("the keys of the token's issuer are unavailable")


class Verifier:
    def __init__(self, keyring: Keyring, tasks: Tasks) -> None:
        self._keyring, self._tasks = keyring, tasks
        self._published: dict[tuple[str, str, str | None], PublishedKeys] = {}

    def follow(self, issuers: Sequence[TokenIssuer]) -> None:
        """Fetch keys before they are needed, renew them, and forget those of issuers that are no longer listed."""
        needed = [self._published_by(issuer, issuer.jwks_url) for issuer in issuers if issuer.jwks_url]
        self._published = {source: keys for source, keys in self._published.items() if keys in needed}
        for keys in needed:
            keys.renew_if_due()

    def verify(self, text: bytes, issuers: Sequence[TokenIssuer], done: Callable[[Verdict], None]) -> None:
        def answer(verdict: Verdict) -> None:
            asyncio.get_running_loop().call_soon(done, verdict)

        if len(text) > LARGEST_TOKEN:
            answer(denied(f"the password or token is longer than {LARGEST_TOKEN} bytes"))
            return
        token = Unverified.read(text)
        issuer = next((listed for listed in issuers if listed.issuer == token.issuer), None)
        if issuer is None:
            answer(None)
        elif objection := token.objection():
            answer(objection)
        elif issuer.jwks_url:
            self._by_url(token, issuer, self._published_by(issuer, issuer.jwks_url), answer)
        else:
            try:
                answer(check(token, issuer, self._keyring.token_keys(issuer.secret_name or "").value))
            except SecretError:
                answer(_WITHOUT_KEYS)

    def _by_url(
        self, token: Unverified, issuer: TokenIssuer, source: PublishedKeys, answer: Callable[[Verdict], None]
    ) -> None:
        known = source.keys

        def judge_again() -> None:
            keys = source.keys
            verdict = check(token, issuer, keys) if keys and keys is not known else UNKNOWN_SIGNER
            cannot_tell = keys is None or (source.error and not keys.has(token.key_id))
            answer(_WITHOUT_KEYS if verdict is UNKNOWN_SIGNER and cannot_tell else verdict)

        verdict = check(token, issuer, known) if known else UNKNOWN_SIGNER
        if verdict is UNKNOWN_SIGNER:  # the issuer may have a new key, even under an ID that it has used before
            source.ask(judge_again)
        else:
            answer(verdict)

    def _published_by(self, issuer: TokenIssuer, url: str) -> PublishedKeys:
        source = (issuer.issuer, url, issuer.ca_secret_name)
        if source not in self._published:
            self._published[source] = PublishedKeys(*source, self._keyring, self._tasks)
        return self._published[source]
