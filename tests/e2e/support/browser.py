"""A headless browser for the tests of pages: `from browser import browser`.

It is Chromium, unless the test has the parameter "firefox" for it, or DESKD_TEST_BROWSER says so.
"""

import os
from contextlib import contextmanager

import pytest
from firefox import firefox
from selenium import webdriver


@contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    options.accept_insecure_certs = True
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in (
        "--headless=new",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--no-proxy-server",
        "--window-size=1400,1000",
    ):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    # Naming the driver keeps Selenium from downloading one.
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as driver:
        yield driver
        assert [entry for entry in driver.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def browser(request):
    """Fails the test if a page threw an exception or broke its content security policy."""
    name = getattr(request, "param", os.environ.get("DESKD_TEST_BROWSER", "chromium"))
    with {"chromium": chromium, "firefox": firefox}[name]() as driver:
        yield driver


def text_of(browser, selector):
    return browser.find_element("css selector", selector).text
