"""How an endpoint establishes who a client is."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StrictStr, model_validator

from sluicegate.identity import is_loopback
from sluicegate.resources.faults import FieldError
from sluicegate.resources.values import Model, Name, Text

Prefix = Annotated[StrictStr, Field(max_length=256)]


def _check_key_url(text: str) -> str:
    try:
        url = urlsplit(text)
        is_url = bool(url.hostname) and url.port != 0 and text.isprintable() and " " not in text
    except ValueError:
        is_url = False
    if not is_url or url.scheme not in ("https", "http"):
        raise ValueError("is not an https URL; write one such as https://id.example.com/keys")
    if url.username is not None:
        raise ValueError("holds a login, which has no place in a manifest; put the keys in a Secret instead")
    if url.scheme == "http" and not is_loopback(url.hostname or ""):
        raise ValueError("would let anyone on the way swap the keys; use https, as http is for loopback only")
    return text


class TokenIssuer(Model):
    """An issuer of JSON Web Tokens. Give exactly one of `jwksURL` and `secretName`."""

    issuer: Text
    """The `iss` claim of its tokens."""
    audience: Text | None = None
    """A value that the audience claim must hold. Give exactly one of `audience` and `audiences`."""
    audiences: Annotated[tuple[Text, ...], Field(min_length=1, max_length=64)] | None = None
    """Values of which the audience claim must hold one."""
    audience_claim: Text = "aud"
    """The claim that gives the audience, as a list or as one string. Dots step into nested claims."""
    jwks_url: Annotated[Text, AfterValidator(_check_key_url)] | None = Field(None, alias="jwksURL")
    """Where the issuer publishes its keys: an https URL, or http on loopback. Redirects are not followed."""
    secret_name: Name | None = None
    """The Secret whose `jwks.json` holds the issuer's keys."""
    ca_secret_name: Name | None = None
    """The Secret whose `ca.crt` signs the certificate of `jwksURL`. Defaults to the system's authorities."""
    user_claim: Text = "sub"
    """The claim that gives the user. Dots step into nested claims. A token without it is refused."""
    groups_claim: Text = "groups"
    """The claim that gives the groups, as a list, one string or an object's keys. Dots step into nested claims."""
    user_prefix: Prefix | None = None
    """Put before the user, to keep it apart from the users of other issuers. With several, each states one."""
    groups_prefix: Prefix = ""
    """Put before each group."""
    groups_trim_prefix: Prefix = ""
    """Taken off each group that begins with it, before `groupsPrefix` is added. Keycloak's groups begin with `/`."""

    @property
    def accepted_audiences(self) -> tuple[str, ...]:
        return self.audiences or (self.audience or "",)

    @model_validator(mode="after")
    def _names_its_audience(self) -> Self:
        if self.audience and self.audiences:
            raise FieldError("audiences", "cannot stand beside audience; list them all under audiences")
        if not (self.audience or self.audiences):
            raise FieldError("audience", "is required; add the value that the tokens' aud claim holds for this gateway")
        return self

    @model_validator(mode="after")
    def _has_one_source_of_keys(self) -> Self:
        if (self.jwks_url is None) == (self.secret_name is None):
            raise ValueError("needs one source of keys; give either jwksURL or secretName")
        if self.ca_secret_name and urlsplit(self.jwks_url or "").scheme != "https":
            raise FieldError("caSecretName", "would not be used; it belongs with an https jwksURL")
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

    def issuer_named(self, name: object) -> TokenIssuer | None:
        return next((entry for entry in self.jwt if entry.issuer == name), None)

    @model_validator(mode="after")
    def _issuers_differ(self) -> Self:
        issuers = [entry.issuer for entry in self.jwt]
        for position, issuer in enumerate(issuers):
            if issuer in issuers[:position]:
                raise FieldError(("jwt", position, "issuer"), f"{issuer!r} is listed twice; keep one entry")
        return self
