"""The operator's settings file, which the chart writes."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class _Section(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class SidecarSettings(_Section):
    image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: list[dict[str, str]] = []
    admin_port: int = 9464
    resources: dict[str, Any] = {}
    security_context: dict[str, Any] = {}
    env: list[dict[str, Any]] = []


class WebhookSettings(_Section):
    port: int = 9443
    hosts: list[str]  # what the API server calls us; a generated certificate bears these
    configuration_name: str
    secret_name: str
    certificate_source: Literal["Generated", "CertManager", "Secret"] = "Generated"
    check_seconds: float = 5


class Settings(_Section):
    namespace: str  # the operator's own, which holds its Lease and its certificate
    watch_namespace: str | None = None
    lease_name: str
    lease_seconds: int = 15
    bind: str | None = None  # every address
    health_port: int = 8080
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    resync_seconds: float = 30
    max_namespace_mib: int = Field(16, alias="maxNamespaceMiB", ge=1)
    webhook: WebhookSettings
    sidecar: SidecarSettings
