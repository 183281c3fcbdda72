"""Clients that call with a key, and the event stream."""

import copy
import json
import socket
from contextlib import contextmanager

FAST_RATES = "[rates]\nrequests_per_second = 100000\nrequest_burst = 100000\nfailed_auth_burst = 100000\n"


def with_secret(daemon, secret):
    client = copy.copy(daemon)
    client.workspace = None
    client.secret = secret

    def call(method, path, /, body=None, headers=None, **query):
        headers = {"Authorization": f"Bearer {secret}", **(headers or {})}
        return daemon.http.request(method, path, json=body, headers=headers, params=query)

    client.call = call
    return client


def with_key(team, role="member", **body):
    key = team.ok("POST", "/v1/keys", {"role": role, **body})
    client = with_secret(team, key["secret"])
    client.key = key["id"]
    return client


def credentials(client):
    return {"Authorization": f"Bearer {client.secret}"} if hasattr(client, "secret") else {}


@contextmanager
def following(client, **headers):
    """Yields the client's events as they come."""

    def events(response):
        for line in response.iter_lines():
            if line.startswith("data: "):
                yield json.loads(line.removeprefix("data: "))

    query = {"workspace": client.workspace} if client.workspace else {}
    with client.http.stream("GET", "/v1/events", headers={**credentials(client), **headers}, params=query) as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        yield events(response)


def past_events(client, *types):
    events = client.ok("GET", "/v1/events", follow="false", limit=1000)["items"]
    return [event for event in events if event["type"] in types]


def send_unanswered(client, path, body):
    """Posts on a connection of its own, which it returns for the test to read or hang up."""
    text = json.dumps(body)
    headers = "".join(f"{name}: {value}\r\n" for name, value in credentials(client).items())
    target = f"{path}?workspace={client.workspace}" if client.workspace else path
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(120)
    connection.connect(str(client.socket))
    connection.sendall(
        f"POST {target} HTTP/1.1\r\nHost: d\r\n{headers}Content-Length: {len(text)}\r\n\r\n{text}".encode()
    )
    return connection


def status_of(connection):
    with connection:
        return int(connection.recv(4096).split()[1])
