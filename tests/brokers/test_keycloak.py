"""Tokens as a real Keycloak issues them, checked against the keys that it publishes."""

import pytest

from support.fetched import Keycloak
from support.manifests import messaging_policy

pytestmark = pytest.mark.maven

_GROUPS = {"claim.name": "groups", "full.path": "true", "access.token.claim": "true"}
_MAPPER = {"name": "groups", "protocol": "openid-connect", "protocolMapper": "oidc-group-membership-mapper"}
REALM = {
    "realm": "airport",
    "enabled": True,
    "groups": [{"name": "ops"}],
    "roles": {"realm": [{"name": "dispatcher"}]},
    "users": [
        {
            "username": "ana",
            "enabled": True,
            "firstName": "Ana",
            "lastName": "Example",
            "email": "ana@example.com",
            "groups": ["/ops"],
            "realmRoles": ["dispatcher"],
            "credentials": [{"type": "password", "value": "secret"}],
        }
    ],
    "clients": [
        {
            "clientId": name,
            "secret": "secret",
            "directAccessGrantsEnabled": True,
            "serviceAccountsEnabled": True,
            "protocolMappers": [_MAPPER | {"config": _GROUPS}],
        }
        for name in ("radar", "canteen")
    ],
}


def test_users_groups_roles_and_scopes_come_from_keycloaks_tokens(gateway, tmp_path):
    with Keycloak(tmp_path, REALM) as keycloak:
        keycloak.wait_until_ready()
        issuer = {
            "issuer": keycloak.issuer,
            "jwksURL": f"{keycloak.issuer}/protocol/openid-connect/certs",
            "audience": "radar",
            "audienceClaim": "azp",
            "userClaim": "preferred_username",
            "groupsTrimPrefix": "/",
        }
        gateway.start(
            messaging_policy("own", "user/${UserID}"),
            messaging_policy("team", "group/${GroupID}"),
            messaging_policy("role", "role", clients={"claims": {"realm_access.roles": ["dispatcher"]}}),
            messaging_policy("scope", "scope", clients={"claims": {"scope": ["phone"]}}),
            authentication={"jwt": [issuer]},
        )
        ana = {"grant_type": "password", "username": "ana", "password": "secret", "scope": "phone"}

        def log_in(client_id, grant):
            client, token = gateway.dial(), keycloak.token(client_id=client_id, client_secret="secret", **grant)
            return client.connect("c", user="token", password=token).code, client

        topics = ("user/ana", "group/ops", "role", "scope", "user/service-account-radar")
        (_, person), (_, service) = log_in("radar", ana), log_in("radar", {"grant_type": "client_credentials"})
        assert [person.publish(topic) < 0x80 for topic in topics] == [True, True, True, True, False]
        assert [service.publish(topic) < 0x80 for topic in topics] == [False, False, False, False, True]
        assert log_in("canteen", ana)[0] == 0x86
