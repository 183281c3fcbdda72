"""Headless Chromium for the tests of pages: `from browser import browser`."""

import os

import pytest
from selenium import webdriver


@pytest.fixture
def browser():
    """Fails the test if a page threw an exception or broke its content security policy."""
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


def text_of(browser, selector):
    return browser.find_element("css selector", selector).text
