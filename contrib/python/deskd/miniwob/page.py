"""The page in a desktop's browser, through Chromium's debugging port."""

import itertools
import json
from typing import Any

import httpx
import websocket

from .. import DeskdError, Env
from .._results import Json

DEBUGGING_PORT = 9222
SILENCE_SECONDS = 300


class PageLost(DeskdError):
    """The browser or its tab has closed."""


class Page:
    def __init__(self, desktop: Env, target: str | None) -> None:
        """`target` is that of the tab, in a copy whose parent knew it."""
        self._tunnel = desktop.tunnel(DEBUGGING_PORT)
        self._numbers = itertools.count()
        try:
            if not target:
                listing = httpx.get(f"{self._tunnel.url}/json", timeout=SILENCE_SECONDS, trust_env=False).json()
                target = next(each["id"] for each in listing if each["type"] == "page")
            self.target: str = target
            address = f"ws://127.0.0.1:{self._tunnel.port}/devtools/page/{target}"
            self._socket = websocket.create_connection(
                address, SILENCE_SECONDS, suppress_origin=True, http_no_proxy=["*"]
            )
        except (httpx.TransportError, websocket.WebSocketException, ConnectionError, StopIteration) as error:
            self._tunnel.close()
            raise PageLost(f"no browser answers in {desktop.id}. Is its image from `deskd-recipe miniwob`?") from error

    def close(self) -> None:
        self._socket.close(timeout=0)
        self._tunnel.close()

    def _call(self, method: str, **parameters: Any) -> Json:
        number = next(self._numbers)
        try:
            self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
            while (message := json.loads(self._socket.recv() or "null")) and message.get("id") != number:
                if message.get("method") == "Inspector.targetCrashed":
                    raise PageLost("the page has crashed")
        except (websocket.WebSocketException, ConnectionError) as error:
            raise PageLost("the page has closed, or does not answer") from error
        if not message or "error" in message:
            raise PageLost(message["error"]["message"] if message else "the page has closed")
        result: Json = message["result"]
        return result

    def open(self, url: str) -> None:
        if failure := self._call("Page.navigate", url=url).get("errorText"):
            raise DeskdError(f"cannot open {url}: {failure}. Build the image again with `deskd-recipe miniwob`")

    def evaluate(self, script: str) -> Any:
        result = self._call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in result:
            raise DeskdError(f"the page's script failed: {result['result'].get('description')}")
        return result["result"].get("value")
