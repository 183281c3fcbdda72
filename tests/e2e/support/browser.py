"""A headless browser for the tests of pages: `from browser import browser`.

It is Chromium, unless the test has the parameter "firefox" for it, or DESKD_TEST_BROWSER says so.
"""

import os
from contextlib import contextmanager

import pytest
from firefox import firefox
from harness import wait_until
from selenium import webdriver

CHROMIUM = pytest.StashKey()


def start_chromium():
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
    return webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver"))


@contextmanager
def chromium_tab(file):
    """Chromium takes a second or two to start, so the tests of one file share it. Each has a new tab."""
    if CHROMIUM not in file.stash:
        file.stash[CHROMIUM] = start_chromium()
        file.addfinalizer(file.stash[CHROMIUM].quit)
    driver = file.stash[CHROMIUM]
    yield driver
    log = driver.get_log("browser")
    used = driver.window_handles
    driver.switch_to.window(used[0])
    driver.switch_to.new_window("tab")
    for handle in used:
        driver.execute_cdp_cmd("Target.closeTarget", {"targetId": handle})
    wait_until(lambda: len(driver.window_handles) == 1, "the test's tabs have closed")
    driver.set_window_size(1400, 1000)
    assert [entry for entry in log if entry["source"] != "network"] == []


@pytest.fixture
def browser(request):
    """Fails the test if a page threw an exception or broke its content security policy."""
    name = getattr(request, "param", os.environ.get("DESKD_TEST_BROWSER", "chromium"))
    assert name in ("chromium", "firefox"), name
    with firefox() if name == "firefox" else chromium_tab(request.node.getparent(pytest.Module)) as driver:
        yield driver


def text_of(browser, selector):
    return browser.find_element("css selector", selector).text
