"""How an endpoint establishes who a client is."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sluicegate.resources.faults import FieldError
from sluicegate.resources.values import Model, Name, Text


class TokenIssuer(Model):
    """An issuer of JSON Web Tokens. Give exactly one of `jwksURL` and `secretName`."""

    issuer: Text
    """The `iss` claim of its tokens."""
    audience: Text
    """A value that the `aud` claim must hold."""
    jwks_url: Text | None = Field(None, alias="jwksURL")
    """Where the issuer publishes its keys."""
    secret_name: Name | None = None
    """The Secret whose `jwks.json` holds the issuer's keys."""
    ca_secret_name: Name | None = None
    """The Secret whose `ca.crt` signs the certificate of `jwksURL`. Defaults to the system's authorities."""
    user_claim: Text = "sub"
    """The claim that gives the user."""
    groups_claim: Text = "groups"
    """The claim that gives the groups."""

    @model_validator(mode="after")
    def _has_one_source_of_keys(self) -> Self:
        if (self.jwks_url is None) == (self.secret_name is None):
            raise ValueError("needs one source of keys; give either jwksURL or secretName")
        if self.ca_secret_name and not self.jwks_url:
            raise FieldError("caSecretName", "would not be used; it belongs with jwksURL")
        return self


class Authentication(Model):
    """Sources of identity. Client certificates are set on each listener."""

    passwords: Literal["None", "Broker"] = "None"
    """Broker declares that the broker checks passwords, so that a user name it accepts counts as the user."""
    groups: dict[Text, Annotated[tuple[Text, ...], Field(max_length=10_000)]] = Field(
        default_factory=dict, max_length=10_000
    )
    """For each group, its users."""
    jwt: tuple[TokenIssuer, ...] = Field((), max_length=32)
    """Issuers whose tokens are accepted as a password or bearer token."""

    @model_validator(mode="after")
    def _issuers_differ(self) -> Self:
        issuers = [entry.issuer for entry in self.jwt]
        for position, issuer in enumerate(issuers):
            if issuer in issuers[:position]:
                raise FieldError(("jwt", position, "issuer"), f"{issuer!r} is listed twice; keep one entry")
        return self
