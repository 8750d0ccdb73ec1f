"""The client interface over HTTP. Each request has a socket of its own, and a subscription is an event stream."""

import base64
import http.client
import json
from urllib.parse import quote, urlencode

from conformance.rig.connection import Connection
from conformance.rig.terms import DENIED, FAILED, FILTERED, FORWARDED, THROTTLED, Message, Queue, TopicQuery
from support.processes import LOOPBACK
from support.web import basic

PROBE_TOPIC = "probe"
"""Every configuration lets anyone publish here, so that a request can ask about admission alone."""


def _message(entry):
    content = entry["content"] if "content" in entry else base64.b64decode(entry["contentBase64"])
    destination = entry.get("topic") or Queue(entry["queue"])
    return Message(content, entry["contentType"], entry["properties"], destination=destination)


def _path(destination):
    return f"/{'queues' if isinstance(destination, Queue) else 'topics'}/{quote(destination)}"


class Http(Connection):
    protocol = "HTTP"
    # 400 is for a name that the broker's dialect refuses, and 502 for a dead letter that was not accepted.
    answers = ((FORWARDED, {204}), (DENIED, {400, 403}), (THROTTLED, {429}), (FILTERED, {422}), (FAILED, {422, 502}))

    def open(self):
        return True

    def is_admitted(self):
        self.write(PROBE_TOPIC, Message())
        status = self.answer()
        assert status in (204, 401, 403), self.reason
        return status == 204

    def _request(self, method, path, parameters, body=None, **headers):
        login = self.login
        headers |= {"Client-ID": login.id, "Origin": login.origin}
        if login.token or login.password:
            headers["Authorization"] = f"Bearer {login.token}" if login.token else basic(login.user, login.password)
        self._http = http.client.HTTPConnection(LOOPBACK)
        self._http.sock = self.dial()
        query = urlencode([(name, value) for name, value in parameters if value], quote_via=quote)
        given = {name: value for name, value in headers.items() if value}
        self._http.request(method, f"{path}?{query}" if query else path, body, given)

    def _response(self):
        response = self._http.getresponse()
        self.reason = json.load(response)["detail"] if response.status >= 400 else ""
        return response

    def write(self, destination, message):
        parameters = [("retain", message.retain and "true"), ("expiry", message.expiry)]
        parameters += [("property", f"{name}={value}") for name, value in message.properties.items()]
        self._request("POST", _path(destination), parameters, message.content, **{"Content-Type": message.content_type})

    def answer(self):
        with self._response() as response:
            self._http.close()
            return response.status

    def subscribe(self, subscription):
        destination, parameters = subscription.destination, [("filter", rule) for rule in subscription.rules]
        if isinstance(destination, TopicQuery):
            path, parameters = "/topics", [("xpath", destination), *parameters]
        else:
            path = _path(f"$share/{subscription.share}/{destination}" if subscription.share else destination)
        self._request("GET", path, parameters, Accept="text/event-stream")
        self._stream = self._response()
        return self._stream.status == 200

    def browse(self, queue, rules):
        self._request("GET", _path(queue), [("filter", rule) for rule in rules])
        with self._response() as response:
            return [_message(entry) for entry in json.load(response)["messages"]] if response.status == 200 else None

    def _events(self):
        return (json.loads(line.removeprefix(b"data: ")) for line in self._stream if line.startswith(b"data: "))

    def receive(self):
        event = next(self._events())
        assert "topic" in event, event
        return _message(event)

    def acknowledge(self):
        """HTTP acknowledges nothing."""

    def unread(self):
        """A stream has no round trip. A message that should not have come fails the next `receive` instead."""
        return 0

    def wait_until_ended(self):
        (problem,) = self._events()
        assert problem["status"] >= 400
        self.ended = True

    def leave(self):
        self._stream.close()
        self._http.close()
