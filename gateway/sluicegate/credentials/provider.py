"""All the credentials that the revision in force needs, in one place."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from sluicegate.credentials.keyring import Keyring
from sluicegate.credentials.secrets import SecretError, Secrets
from sluicegate.engine.decisions import Refusal, failed
from sluicegate.engine.login import Credentials, Token
from sluicegate.engine.revision import Revision
from sluicegate.resources.faults import Fault
from sluicegate.tasks import Tasks

if TYPE_CHECKING:
    from sluicegate.credentials.tokens.verifier import Verifier


class CredentialProvider:
    def __init__(self, secrets: Secrets, tasks: Tasks) -> None:
        self.keyring, self._secrets, self._tasks = Keyring(secrets), secrets, tasks

    def follow(self, revision: Revision) -> list[Fault]:
        """Take up rotated Secrets and published keys, and return what is wrong with the Secrets."""
        faults = self.keyring.follow(revision)
        if issuers := revision.spec.authentication.jwt:
            self._verifier.follow(issuers)
        return faults

    def own_login(self, revision: Revision) -> Credentials | Refusal:
        try:
            return self._secrets.credentials(revision.spec.broker.credentials_secret_name)
        except SecretError as error:
            return failed(str(error))

    def verify_token(self, revision: Revision, text: bytes, done: Callable[[Token | Refusal | None], None]) -> None:
        self._verifier.verify(text, revision.spec.authentication.jwt, done)

    @cached_property
    def _verifier(self) -> "Verifier":
        from sluicegate.credentials.tokens.verifier import Verifier  # most endpoints take no tokens

        return Verifier(self.keyring, self._tasks)
