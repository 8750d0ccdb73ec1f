"""An issuer of tokens, and a web server for its keys."""

import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from support.processes import LOOPBACK, PATIENCE, free_port

AUDIENCE = "gateway"


class Issuer:
    def __init__(self, name="issuer", key_id="first", key=None, algorithm="ES256"):
        self.name, self.key_id, self.algorithm = name, key_id, algorithm
        self.key = key or ec.generate_private_key(ec.SECP256R1())

    @property
    def jwk(self):
        shown = self.key if isinstance(self.key, bytes) else self.key.public_key()
        return jwt.get_algorithm_by_name(self.algorithm).to_jwk(shown, as_dict=True) | {"kid": self.key_id}

    def entry(self, **fields):
        """For `authentication.jwt`."""
        return {"issuer": self.name, "audience": AUDIENCE} | fields

    def token(self, user="ana", *, lasts=3600, **claims):
        """A claim given as None is left out."""
        claims = {"iss": self.name, "aud": AUDIENCE, "sub": user, "exp": time.time() + lasts} | claims
        content = json.dumps({name: value for name, value in claims.items() if value is not None}).encode()
        return jwt.api_jws.encode(content, self.key, self.algorithm, {"kid": self.key_id} if self.key_id else None)


def key_set(*issuers):
    return json.dumps({"keys": [issuer.jwk for issuer in issuers]})


class KeyServer:
    """Answers every request with `status`, `headers` and `body`, once `answering` is set."""

    def __init__(self, body, identity=None):
        self.status, self.headers, self.body, self.requests = 200, {}, body, 0
        self.answering = threading.Event()
        self.answering.set()
        self._server = ThreadingHTTPServer((LOOPBACK, free_port()), _Handler)
        self._server.script, self._server.handle_error = self, lambda *_: None
        self.url = f"{'https' if identity else 'http'}://{LOOPBACK}:{self._server.server_port}/keys"
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity.certificate, identity.key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        script = self.server.script
        script.requests += 1
        script.answering.wait(PATIENCE)
        self.send_response(script.status)
        for name, value in script.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(script.body.encode())

    def log_message(self, *_):
        pass
