import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from urllib.parse import urlsplit

import httpx
import pytest
from browser import browser, text_of  # noqa: F401
from callers import with_key, with_secret
from harness import BUILD, at_once, wait_until
from inside import EventLog, Inside, picture
from selenium.webdriver import ActionChains, Keys

MOVE = {"actions": [{"action": "mouse_move", "coordinate": [1, 2]}]}


@pytest.fixture
def daemon(unstarted):
    unstarted.configure(extra="[api]\nlisten = 127.0.0.1:0\n")
    return unstarted.start()


@pytest.fixture
def web():
    with httpx.Client(trust_env=False, timeout=120) as client:
        yield client


def grant(daemon, desktop, **body):
    response = daemon.call("POST", f"/v1/desktops/{desktop}/grants", body)
    assert response.status_code == 201, response.text
    return response.json()["url"]


def test_a_grant_gives_only_what_it_says_and_dies_with_its_time_or_its_desktop(daemon, desktop, web):
    watch, control, brief = (
        grant(daemon, desktop),
        grant(daemon, desktop, control=True),
        grant(daemon, desktop, ttl=0.5),
    )
    origin = watch.partition("/v1/")[0]
    assert web.get(f"{origin}/v1/desktops/{desktop}").status_code == web.get(f"{watch}0/frame").status_code == 401
    assert web.get(watch, headers={"Host": "rebound.example"}).status_code == 403
    assert "default-src 'none'" in web.get(watch).headers["Content-Security-Policy"]
    assert web.post(f"{watch}/actions", json=MOVE).status_code == 403

    used_at = daemon.record(desktop)["last_used_at"]
    assert picture(web.get(f"{watch}/frame").content).size == (1280, 800)
    assert daemon.record(desktop)["last_used_at"] == used_at
    assert web.post(f"{control}/actions", json=MOVE).json() == {
        "results": [{"ok": True}],
        "screenshot": None,
        "settled": False,
    }
    assert daemon.record(desktop)["last_used_at"] > used_at

    frames = at_once(*[lambda: web.get(f"{watch}/frame")] * 12)
    refused = [response for response in frames if not response.is_success]
    assert refused and {(r.status_code, r.json()["code"], r.headers["Retry-After"]) for r in refused} == {
        (429, "rate_limited", "1")
    }
    assert web.post(f"{control}/actions", json={"actions": [{"action": "screenshot"}] * 3}).status_code == 429
    wait_until(lambda: web.get(brief).status_code == 401, "the brief grant expires")

    for step in ({"action": "wait", "duration": 300}, {"action": "hold_key", "text": "shift", "duration": 300}):
        expiring = grant(daemon, desktop, control=True, ttl=1)
        assert web.post(f"{expiring}/actions", json={"actions": [step]}).status_code == 401

    def revoke_once_it_has_moved():
        where = lambda: Inside(daemon, desktop).act({"action": "cursor_position"})["results"][0]["x"]  # noqa: E731
        wait_until(lambda: where() == 77, "the viewer's batch has begun")
        return daemon.ok("DELETE", f"/v1/desktops/{desktop}/grants")

    slow = {"actions": [{"action": "mouse_move", "coordinate": [77, 2]}, {"action": "wait", "duration": 300}]}
    cut, revoked = at_once(lambda: web.post(f"{control}/actions", json=slow), revoke_once_it_has_moved)
    assert (cut.status_code, revoked, web.get(watch).status_code) == (401, {"revoked": 2}, 401)

    member = with_key(daemon)
    session = daemon.ok("POST", "/v1/console/session", {"token": member.ok("POST", "/v1/console/links")["token"]})
    console = with_secret(daemon, session["secret"])
    shared = grant(console, desktop)
    assert web.get(shared).status_code == 200
    console.ok("DELETE", "/v1/console/session")
    assert web.get(shared).status_code == 401

    last = daemon.deskctl("view", desktop, "--control").stdout.strip()
    with ThreadPoolExecutor(6) as pool:
        batches = as_completed([pool.submit(web.post, f"{last}/actions", json=slow) for _ in range(6)])
        assert [next(batches).result().json()["code"] for _ in range(2)] == ["rate_limited"] * 2
        daemon.close(desktop)
        assert [batch.result().status_code for batch in batches] == [410] * 4
    gone = web.get(f"{last}/frame")
    assert (gone.status_code, gone.json()["details"]) == (410, {"closed_reason": "closed by client"})


def test_the_page_shows_the_desktop_takes_input_and_says_when_it_pauses_and_closes(daemon, desktop, browser):  # noqa: F811
    inside = Inside(daemon, desktop)
    browser.get(grant(daemon, desktop, control=True))
    wait_until(lambda: text_of(browser, "#status") == "Live", "the page is live")
    screen = browser.find_element("id", "screen")

    daemon.pause(desktop)
    wait_until(lambda: text_of(browser, "#status") == "Paused", "the page says that the desktop is paused")
    daemon.set_limits(max_live_computers=0)
    browser.find_element("id", "resume").click()
    wait_until(lambda: "live desktops" in text_of(browser, "#refusal"), "the page says why it stays paused")
    daemon.set_limits(max_live_computers=None)
    ActionChains(browser).move_to_element_with_offset(screen, 300, 300).pause(0.3).perform()
    assert daemon.record(desktop)["status"] == "paused"
    ActionChains(browser).send_keys("echo 'Héllo, $x'y", Keys.BACKSPACE, " >/tmp/typed", Keys.ENTER).perform()
    wait_until(lambda: text_of(browser, "#status") == "Live", "typing has woken the desktop")
    inside.wait_for_text("/tmp/typed", "Héllo, $x\n")

    log = EventLog(inside)
    corner = "return [...arguments[0].getContext('2d').getImageData(0, 0, 1, 1).data]"
    wait_until(lambda: browser.execute_script(corner, screen) == [0, 0, 0, 255], "the page shows the logger's window")
    chain = (
        ActionChains(browser).move_to_element(screen).click_and_hold().move_by_offset(30, 0).release().context_click()
    )
    chain.key_down(Keys.CONTROL).send_keys("k").key_up(Keys.CONTROL).perform()
    wait_until(lambda: '"what": "k"' in inside.get("/tmp/events").text, "the input has arrived")
    events = [event for event in log.take() if event["kind"] in ("down", "up", "key_down")]
    assert [(event["what"], event["held"]) for event in events] == [
        (1, ""),
        (1, ""),
        (3, ""),
        (3, ""),
        ("Control_L", ""),
        ("k", "ctrl"),
    ]
    assert events[0]["at"] == pytest.approx([640, 400], abs=3) and events[1]["at"][0] > 660

    daemon.close(desktop)
    wait_until(lambda: "closed on request" in text_of(browser, "#ended"), "the page says that the desktop has closed")


def test_an_address_past_the_loopback_is_refused_without_tls(unstarted):
    unstarted.configure(extra="[api]\nlisten = 0.0.0.0:0\n")
    result = subprocess.run([BUILD / "deskd", "--root", unstarted.root], capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and "tls_certificate" in result.stderr


def test_tls_serves_the_viewer_and_a_stop_cuts_what_is_in_progress(unstarted):
    certificate, key = unstarted.root / "certificate.pem", unstarted.root / "key.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=deskd -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    unstarted.configure(extra="[api]\nlisten = 127.0.0.1:0\ntls_certificate = certificate.pem\ntls_key = key.pem\n")
    daemon = unstarted.start()
    desktop = daemon.create()
    url = grant(daemon, desktop)
    with httpx.Client(trust_env=False, verify=ssl.create_default_context(cafile=certificate), timeout=120) as web:
        assert url.startswith("https://") and picture(web.get(f"{url}/frame").content).size == (1280, 800)

    body, accept = {"command": "echo; sleep 300"}, {"Accept": "application/x-ndjson"}
    with (
        socket.create_connection(("127.0.0.1", urlsplit(url).port)),
        daemon.http.stream("POST", f"/v1/desktops/{desktop}/exec", json=body, headers=accept) as response,
    ):
        daemon.stop()
        assert b'"unavailable"' in response.read()
