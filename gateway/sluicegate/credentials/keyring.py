"""The certificates, authorities and token keys that the revision in force needs, kept in step with their Secrets."""

import logging
import ssl
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from sluicegate.credentials.certificates import explain
from sluicegate.credentials.secrets import SecretError, Secrets
from sluicegate.engine.decisions import Refusal, failed
from sluicegate.engine.login import Credentials
from sluicegate.engine.revision import Revision
from sluicegate.resources.authentication import TokenIssuer
from sluicegate.resources.broker import BrokerTLS
from sluicegate.resources.endpoint import EndpointSpec
from sluicegate.resources.faults import Fault, FieldPath
from sluicegate.resources.listeners import ListenerTLS

if TYPE_CHECKING:
    from sluicegate.credentials.key_sets import KeySet

_Value = TypeVar("_Value")
_File = tuple[str | None, str]  # a Secret, if one is named, and a key of it

_VERIFY_MODES = {"None": ssl.CERT_NONE, "Optional": ssl.CERT_OPTIONAL, "Required": ssl.CERT_REQUIRED}

log = logging.getLogger("sluicegate")


class Rotating(Generic[_Value]):
    """Something made from Secrets. It is made anew when they change; if that fails, the last good one stays."""

    def __init__(self, secrets: Secrets, files: list[_File], make: Callable[[], _Value]) -> None:
        self._secrets, self._files, self._make = secrets, files, make
        self._made_from: list[bytes] | None = None
        self.last_good: _Value | None = None
        self.error = ""
        self.refresh()

    @property
    def value(self) -> _Value:
        """Raises SecretError if there has never been a good one."""
        if self.last_good is None:
            raise SecretError(self.error)
        return self.last_good

    def refresh(self) -> None:
        try:
            contents = [self._secrets.read(name, key) for name, key in self._files if name]
            if contents != self._made_from or self.error or not self._files:  # without a list of keys, any may change
                self.last_good, self._made_from = self._make(), contents
            self.error = ""
        except SecretError as error:
            self.error = str(error)


class Keyring:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held: dict[object, Rotating[Any]] = {}

    def for_listener(self, tls: ListenerTLS) -> Rotating[ssl.SSLContext]:
        files = [*_identity_files(tls.secret_name), (tls.client_ca_secret_name, "ca.crt")]
        return self._hold(tls, files, partial(self._server_context, tls))

    def for_dialling(self, ca_secret: str | None, own_secret: str | None = None) -> Rotating[ssl.SSLContext]:
        files = [*_identity_files(own_secret), (ca_secret, "ca.crt")]
        return self._hold((ca_secret, own_secret), files, partial(self._client_context, ca_secret, own_secret))

    def for_broker(self, tls: BrokerTLS) -> Rotating[ssl.SSLContext]:
        return self.for_dialling(tls.ca_secret_name, tls.secret_name)

    def token_keys(self, secret: str) -> "Rotating[KeySet]":
        return self._hold(secret, [(secret, "jwks.json")], partial(self._key_set, secret))

    def headers(self, secret: str) -> Rotating[dict[str, str]]:
        return self._hold(("headers", secret, None), [], partial(self._secrets.headers, secret))

    def follow(self, revision: Revision) -> list[Fault]:
        """Read the Secrets again, let go of those no longer needed, and return what is wrong with the others."""
        fault, needed = revision.bundle.endpoint.fault, dict(self._needs(revision.spec))
        secrets = {name: step.secret for name, step in revision.filters.items() if step.secret}
        keys = {name: self._filter_key(secret.name) for name, secret in secrets.items()}
        in_use = {*needed.values(), *keys.values()}
        self._held = {key: held for key, held in self._held.items() if held in in_use}
        for held in self._held.values():
            held.refresh()
        faults = [
            fault(path, held.error, "" if held.last_good is None else "its last good content stays in use")
            for path, held in needed.items()
            if held.error
        ]
        for found in (each for each in revision.bundle.filters if each.name in keys) if keys else ():
            held = keys[found.name]
            secrets[found.name].key = held.last_good or b""
            if held.error:
                faults.append(found.fault(("secretName",), held.error))
        if isinstance(login := self.own_login(revision), Refusal):
            faults.append(fault(("broker", "credentialsSecretName"), login.reason, ""))
        return faults

    def own_login(self, revision: Revision) -> Credentials | Refusal:
        try:
            return self._secrets.credentials(revision.spec.broker.credentials_secret_name)
        except SecretError as error:
            return failed(str(error))

    def _needs(self, spec: EndpointSpec) -> Iterator[tuple[FieldPath, Rotating[Any]]]:
        for position, listener in enumerate(spec.listeners):
            if listener.tls:
                yield ("listeners", position, "tls"), self.for_listener(listener.tls)
        for protocol, link in spec.broker.links.items():
            if link.tls:
                yield ("broker", protocol.lower(), "tls"), self.for_broker(link.tls)
        for position, issuer in enumerate(spec.authentication.jwt):
            yield from self._needs_of_issuer(("authentication", "jwt", position), issuer)
        if collector := spec.telemetry and spec.telemetry.otlp:
            if collector.is_secure:
                yield ("telemetry", "otlp", "caSecretName"), self.for_dialling(collector.ca_secret_name)
            if collector.headers_secret_name:
                yield ("telemetry", "otlp", "headersSecretName"), self.headers(collector.headers_secret_name)

    def _needs_of_issuer(self, path: FieldPath, issuer: TokenIssuer) -> Iterator[tuple[FieldPath, Rotating[Any]]]:
        if issuer.secret_name:
            yield (*path, "secretName"), self.token_keys(issuer.secret_name)
        else:
            yield (*path, "caSecretName"), self.for_dialling(issuer.ca_secret_name)

    def _filter_key(self, secret: str) -> Rotating[bytes]:
        def read() -> bytes:
            if not (key := self._secrets.read(secret, "key")):
                raise SecretError(f"key in Secret {secret!r} is empty; store 32 random bytes there")
            return key

        return self._hold(("key", secret, None), [(secret, "key")], read)

    def _hold(self, key: object, files: list[_File], make: Callable[[], _Value]) -> Rotating[_Value]:
        if key not in self._held:
            self._held[key] = Rotating(self._secrets, files, make)
        return self._held[key]

    def _server_context(self, tls: ListenerTLS) -> ssl.SSLContext:
        context = self._context(ssl.PROTOCOL_TLS_SERVER, tls.client_ca_secret_name, tls.secret_name)
        context.verify_mode = _VERIFY_MODES[tls.client_certificate]
        if tls.min_version == "1.3":
            context.minimum_version = ssl.TLSVersion.TLSv1_3
        if tls.ciphers:
            try:
                context.set_ciphers(f"{tls.ciphers}:!aNULL:!eNULL")  # `ALL` includes some that prove or hide nothing
            except (ssl.SSLError, ValueError):
                raise SecretError(
                    "ciphers selects none of TLS 1.2; write an OpenSSL list such as ECDHE+AESGCM"
                ) from None
        return context

    def _client_context(self, ca_secret: str | None, own_secret: str | None) -> ssl.SSLContext:
        context = self._context(ssl.PROTOCOL_TLS_CLIENT, ca_secret, own_secret)
        if ca_secret is None:
            context.load_default_certs()
        return context

    def _context(self, side: int, ca_secret: str | None, own_secret: str | None) -> ssl.SSLContext:
        context = ssl.SSLContext(side)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.options |= ssl.OP_NO_RENEGOTIATION
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # so that `ca.crt` may hold an intermediate alone
        if ca_secret:
            try:
                context.load_verify_locations(self._secrets.path(ca_secret, "ca.crt"))
            except OSError:
                raise SecretError(f"ca.crt in Secret {ca_secret!r} is not a list of PEM certificates") from None
        if own_secret:
            self._load_identity(context, own_secret)
        return context

    def _load_identity(self, context: ssl.SSLContext, secret: str) -> None:
        def no_passphrase() -> bytes:  # or OpenSSL would ask for one on the terminal
            raise SecretError(f"tls.key in Secret {secret!r} is encrypted; store it without a passphrase")

        chain, key = self._secrets.path(secret, "tls.crt"), self._secrets.path(secret, "tls.key")
        try:
            context.load_cert_chain(chain, key, no_passphrase)
        except OSError as error:
            cause = explain(error) if isinstance(error, ssl.SSLError) else error.strerror
            problem = f"tls.crt and tls.key in Secret {secret!r} are not a PEM certificate and its key ({cause})"
            raise SecretError(problem) from None

    def _key_set(self, secret: str) -> "KeySet":
        from sluicegate.credentials.key_sets import KeySet, KeySetError

        try:
            keys = KeySet(self._secrets.read(secret, "jwks.json"), is_secret=True)
        except KeySetError as error:
            raise SecretError(f"jwks.json in Secret {secret!r} {error}") from None
        if keys.passed_over:
            problem = f"jwks.json in Secret {secret!r}: {keys.passed_over}"
            log.warning("token keys passed over", extra={"fields": {"error": problem}})
        return keys


def _identity_files(secret: str | None) -> list[_File]:
    return [(secret, "tls.crt"), (secret, "tls.key")]
