"""The console, the viewer and the SDK from another machine: in each browser, behind each front."""

import signal

import fronts
import httpx
import pytest
from browser import browser, text_of  # noqa: F401
from callers import with_key
from command_line import new_key, run
from console_user import Console
from harness import daemon_in_private_folder, wait_until
from inside import Inside
from sdk import deskd
from selenium.webdriver import ActionChains, Keys

PAINTED = "return document.querySelector('canvas')?.getContext('2d').getImageData(9, 9, 1, 1).data[3]"
# The hardest pair is in the default run.
PAIRS = [
    pytest.param(front, engine, marks=() if (front, engine) == ("nginx", "firefox") else pytest.mark.slow)
    for front in ("nginx", "own_tls", "plain")
    for engine in ("firefox", "chromium")
]
behind_nginx = pytest.mark.parametrize("shared", ["nginx"], indirect=True)


@pytest.fixture(scope="module")
def shared(request):
    with daemon_in_private_folder() as daemon, getattr(fronts, request.param)(daemon) as daemon.url:
        yield daemon


@pytest.mark.parametrize(("shared", "browser"), PAIRS, indirect=True)
def test_a_desktop_is_started_watched_and_driven_by_the_links_that_deskctl_prints(team, browser):  # noqa: F811
    link = run(team, "console", env=new_key(team))
    assert link.startswith(f"{team.url}/console/#token=")
    console = Console(browser).open(link)
    console.see("Live", ".connection")
    console.press("n")
    console.submit("Start")
    [desktop] = team.ids()
    wait_until(lambda: console.script(PAINTED), "the thumbnail is painted")

    console.click("Open")
    home, viewer = wait_until(lambda: browser.window_handles[1:] and browser.window_handles, "the viewer opens")
    browser.switch_to.window(viewer)
    console.see("Live", "#status")
    assert browser.current_url.startswith(f"{team.url}/v1/view/")
    browser.get(run(team, "view", desktop, "--control"))
    console.see("Live", "#status")
    ActionChains(browser).send_keys("echo 'Héllo, $x' >/tmp/typed", Keys.ENTER).perform()
    Inside(team, desktop).wait_for_text("/tmp/typed", "Héllo, $x\n")
    team.close(desktop)
    console.see("This desktop has closed")
    browser.refresh()
    console.see("closed on request")
    browser.close()

    browser.switch_to.window(home)
    console.see("No live desktops")
    browser.get(team.url)
    console.see("No live desktops")
    console.click("Sign out")
    console.see("You have signed out")
    assert [key for key in team.items("/v1/keys") if key["is_console"]] == []


@behind_nginx
def test_the_sdk_sends_a_large_file_and_tunnels(daemon, desktop, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(daemon.root / "chain.pem"))
    with deskd.Client(url=daemon.url, key=with_key(daemon).secret) as client:
        env = client.get(desktop)
        env.write_file("page", b"x" * (2 << 20))
        env.exec("busybox httpd -p 127.0.0.1:8000")
        with env.tunnel(8000) as tunnel:
            assert len(httpx.get(f"{tunnel.url}/page", trust_env=False, timeout=60).content) == 2 << 20


@behind_nginx
def test_a_program_with_a_revoked_key_locks_nobody_else_out(daemon):
    member = {"Authorization": f"Bearer {with_key(daemon).secret}"}
    with httpx.Client(base_url=daemon.url, verify=fronts.trust(daemon), trust_env=False) as web:
        wait_until(
            lambda: web.get("/v1/me", headers={"Authorization": "Bearer old"}).status_code == 429, "it is slowed"
        )
        assert web.get("/v1/me", headers=member).status_code == 200


@pytest.mark.slow
@behind_nginx
@pytest.mark.parametrize("browser", ["firefox", "chromium"], indirect=True)
def test_no_page_looks_live_while_deskd_hangs_behind_a_proxy_that_answers(daemon, desktop, browser):  # noqa: F811
    console = Console(browser)
    for link, status in ((run(daemon, "console"), ".connection"), (run(daemon, "view", desktop), "#status")):
        console.open(link).see("Live", status)
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: text_of(browser, status) != "Live", "the page is no longer live")  # noqa: B023
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        console.see("Live", status)
