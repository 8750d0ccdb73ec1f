"""A real etcd and kube-apiserver on loopback. There are no controllers and no kubelet."""

import functools
import http.client
import json
import secrets
import ssl
from contextlib import closing

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.kube import Cluster
from support.processes import LOOPBACK, PATIENCE, Process, free_port
from support.programs import require


class ControlPlane(Cluster):
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.certificate = folder / "pki" / "apiserver.crt"
        self._token = secrets.token_hex()
        self._etcd_url, self._etcd, self._server = f"http://{LOOPBACK}:{free_port()}", None, None
        kubeconfig = self.write_kubeconfig("admin", self._token)
        super().__init__({"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(folder / "cache")})

    def __enter__(self):
        encoding = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(*encoding, serialization.NoEncryption())
        (self.folder / "accounts.key").write_bytes(key)
        (self.folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        options = {
            "data-dir": self.folder / "etcd",
            "listen-client-urls": self._etcd_url,
            "advertise-client-urls": self._etcd_url,
            "listen-peer-urls": f"http://{LOOPBACK}:{free_port()}",
            "unsafe-no-fsync": "true",
        }
        try:
            self._etcd = self._launch("etcd", options)
            self.start_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in filter(None, (self._server, self._etcd)):
            process.kill()

    def _launch(self, program, options):
        command = [require(program), *(f"--{name}={value}" for name, value in options.items())]
        return Process(command, self.folder / f"{program}.log")

    def start_server(self):
        options = {
            "etcd-servers": self._etcd_url,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",
            "secure-port": self.port,
            "cert-dir": self.certificate.parent,
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
            "service-account-key-file": self.folder / "accounts.key",
            "service-account-signing-key-file": self.folder / "accounts.key",
            "service-account-issuer": "sluicegate-tests",
            "service-cluster-ip-range": "192.0.2.0/24",
        }
        self._server = self._launch("kube-apiserver", options)
        self._server.wait_until(lambda: self.request("GET", "/readyz")[0] == 200, "the API server", seconds=120)

    def kill_server(self):
        self._server.kill()

    @functools.cached_property
    def _trust(self):
        context = ssl.create_default_context(cafile=self.certificate)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the certificate that kube-apiserver makes itself is lax
        return context

    def connection(self, timeout=PATIENCE):
        return http.client.HTTPSConnection(LOOPBACK, self.port, context=self._trust, timeout=timeout)

    def request(self, method, path, body=None, *, user=None):
        """The status and content of a request as the administrator, or as `user`. Much quicker than kubectl."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        headers |= {"Impersonate-User": user} if user else {}
        with closing(self.connection()) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()

    def write_kubeconfig(self, user, token, server=None):
        direct = {"server": f"https://{LOOPBACK}:{self.port}", "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": server} if server else direct}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        path = self.folder / f"{user}.kubeconfig"
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def namespace(self, name=None):
        namespace = super().namespace(name)
        account = {"metadata": {"name": "default"}}  # which a controller would make
        self.request("POST", f"/api/v1/namespaces/{namespace.name}/serviceaccounts", account)
        return namespace
