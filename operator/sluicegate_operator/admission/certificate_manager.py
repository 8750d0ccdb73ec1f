"""Manages the webhooks' certificate: in its Secret, trusted by the API server, and served by this replica.

Every replica does all of it. Writes name the version that they read, so of two that race, one wins and both use that.
"""

import asyncio
import base64
import logging
import ssl
import tempfile
from datetime import UTC, datetime

from sluicegate_operator import kinds, metrics
from sluicegate_operator.cluster.api import Api, ApiError
from sluicegate_operator.kinds import Object
from sluicegate_operator.plan import certificates
from sluicegate_operator.plan.certificates import Files
from sluicegate_operator.settings import WebhookSettings

logger = logging.getLogger(__name__)

_RETRY_EVERY = 0.5


class CertificateManager:
    def __init__(self, api: Api, namespace: str, settings: WebhookSettings) -> None:
        self._api = api
        self._namespace = namespace
        self._settings = settings
        self._served: Files | None = None
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)

    @property
    def ready(self) -> bool:
        return self._served is not None

    async def run(self) -> None:
        last_error = None
        while True:
            try:
                settled, last_error = await self._check(), None
            except (ApiError, ValueError, ssl.SSLError) as error:
                settled = False
                if last_error != str(error) and not (isinstance(error, ApiError) and error.is_outdated):
                    logger.warning("Cannot set up the webhooks' certificate: %s", error)
                last_error = str(error)
            await asyncio.sleep(self._settings.check_seconds if settled else _RETRY_EVERY)

    async def _check(self) -> bool:
        # Read before the Secret, so that an outdated Secret can never be published over a newer one.
        paths = [kind.path(name=self._settings.configuration_name) for kind in kinds.WEBHOOK_CONFIGURATIONS]
        configurations = {path: await self._api.get(path) for path in paths}
        files = await self._files()
        if self._settings.certificate_source != "CertManager":  # whose own injector publishes it
            bundle = base64.b64encode(files.get("ca.crt") or files["tls.crt"]).decode()
            published = [await self._publish(path, found, bundle) for path, found in configurations.items()]
            if any(published):
                return False  # the API server gets a moment to trust it before it is served
        if files != self._served:
            self._serve(files)
        return True

    async def _files(self) -> Files:
        name = self._settings.secret_name
        path = kinds.SECRET.path(self._namespace, name)
        secret = await self._api.get(path)
        files: Files = {key: base64.b64decode(value) for key, value in (secret or {}).get("data", {}).items()}
        if self._settings.certificate_source != "Generated":
            if not files.get("tls.crt") or not files.get("tls.key"):
                raise ValueError(f"Secret {name} does not exist, or lacks tls.crt or tls.key")
            return files
        fresh = certificates.renewed(files, self._settings.hosts, datetime.now(UTC), self._served or {})
        if fresh is None:
            return files
        data = {key: base64.b64encode(value).decode() for key, value in fresh.items()}
        if secret is None:
            await self._api.create(kinds.SECRET.path(self._namespace), {"metadata": {"name": name}, "data": data})
        else:
            await self._api.patch(path, {"data": data}, of=secret)
        logger.info("Issued a webhook certificate that lasts until %s.", certificates.expiry(fresh))
        return fresh

    async def _publish(self, path: str, configuration: Object | None, bundle: str) -> bool:
        if configuration is None:
            raise ValueError(f"{path} does not exist")
        hooks = configuration["webhooks"]
        if all(hook["clientConfig"].get("caBundle") == bundle for hook in hooks):
            return False
        changes = [hook | {"clientConfig": hook["clientConfig"] | {"caBundle": bundle}} for hook in hooks]
        await self._api.patch(path, {"webhooks": changes}, of=configuration)
        return True

    def _serve(self, files: Files) -> None:
        with tempfile.NamedTemporaryFile() as chain:  # the ssl module loads only from files
            chain.write(files["tls.key"] + b"\n" + files["tls.crt"])
            chain.flush()
            # Tried on a spare context first: a key that does not match would leave the live one broken.
            for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.context):
                context.load_cert_chain(chain.name, password="")
        self._served = files
        metrics.CERTIFICATE_EXPIRY.set(certificates.expiry(files).timestamp())
