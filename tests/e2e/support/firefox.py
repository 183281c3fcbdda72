"""Selenium for Firefox, without geckodriver, which Debian lacks and PyPI has only as strangers' copies.

Firefox takes WebDriver's commands itself, over its Marionette protocol, for which Mozilla's client is on PyPI.
"""

import json
import tempfile
from contextlib import contextmanager

from marionette_driver.marionette import Marionette
from selenium import webdriver
from selenium.webdriver.remote.command import Command

# Marionette's name for each of Selenium's commands that the tests use.
COMMANDS = {
    Command.GET: "Navigate",
    Command.GET_CURRENT_URL: "GetCurrentURL",
    Command.GO_BACK: "Back",
    Command.REFRESH: "Refresh",
    Command.SCREENSHOT: "TakeScreenshot",
    Command.SET_WINDOW_RECT: "SetWindowRect",
    Command.SWITCH_TO_WINDOW: "SwitchToWindow",
    Command.CLOSE: "CloseWindow",
    Command.W3C_GET_WINDOW_HANDLES: "GetWindowHandles",
    Command.W3C_EXECUTE_SCRIPT: "ExecuteScript",
    Command.W3C_ACTIONS: "PerformActions",
    Command.W3C_GET_ACTIVE_ELEMENT: "GetActiveElement",
    Command.FIND_ELEMENT: "FindElement",
    Command.FIND_ELEMENTS: "FindElements",
    Command.FIND_CHILD_ELEMENTS: "FindElements",
    Command.CLICK_ELEMENT: "ElementClick",
    Command.CLEAR_ELEMENT: "ElementClear",
    Command.SEND_KEYS_TO_ELEMENT: "ElementSendKeys",
    Command.GET_ELEMENT_ATTRIBUTE: "GetElementAttribute",
    Command.GET_ELEMENT_TAG_NAME: "GetElementTagName",
    Command.GET_ELEMENT_TEXT: "GetElementText",
    Command.GET_ELEMENT_VALUE_OF_CSS_PROPERTY: "GetElementCSSValue",
    Command.IS_ELEMENT_ENABLED: "IsElementEnabled",
    Command.IS_ELEMENT_SELECTED: "IsElementSelected",
}
# With no names and no proxy, it reaches only the addresses that a test gives it.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "remote.log.level": "Fatal"}
PAGE_FAULTS = """
    return Services.console.getMessageArray()
        .filter((each) => each instanceof Ci.nsIScriptError && !(each.flags & (each.warningFlag | each.infoFlag)))
        .filter((each) => each.sourceName.startsWith("http"))
        .map((each) => each.message);
"""


class Connection:
    """What Selenium calls a command executor."""

    def __init__(self, marionette):
        self.marionette = marionette

    def execute(self, command, parameters):
        if command == Command.NEW_SESSION:
            capabilities = self.marionette.start_session({"acceptInsecureCerts": True})
            return {"value": {"sessionId": self.marionette.session_id, "capabilities": capabilities}}
        if command == Command.FIND_CHILD_ELEMENTS:
            parameters["element"] = parameters["id"]
        answer = self.marionette.client.request(f"WebDriver:{COMMANDS[command]}", parameters)
        if answer.error:
            return {"status": 500, "value": json.dumps({"value": answer.error})}
        return (
            answer.result if isinstance(answer.result, dict) and "value" in answer.result else {"value": answer.result}
        )


@contextmanager
def firefox():
    with tempfile.TemporaryDirectory(prefix="firefox-") as folder:
        marionette = Marionette(
            bin="/usr/lib/firefox-esr/firefox-esr",
            port=0,
            headless=True,
            prefs=PREFERENCES,
            app_args=["--width=1400", "--height=1000", "--remote-allow-system-access"],
            workspace=folder,
            gecko_log=folder,
        )
        try:
            yield webdriver.Remote(Connection(marionette), options=webdriver.FirefoxOptions())
            with marionette.using_context("chrome"):
                assert marionette.execute_script(PAGE_FAULTS) == []
        finally:
            marionette.cleanup()
