"""The page of an episode, on one family of real ones: a parent, and forks that end in each way."""

from types import SimpleNamespace

import pytest
from browser import browser  # noqa: F401
from callers import with_key
from console_user import Console
from harness import wait_until
from selenium.webdriver.common.keys import Keys

MARKUP = "<img src=x>"
# The width of the picture on show as it was sent, and where the ring lies on it, as shares of the drawn picture.
RING = """
const image = document.querySelector('.stage .frame > img'), ring = document.querySelector('.marks .ring');
if (!image?.naturalWidth || !ring) return null;
const frame = image.getBoundingClientRect(), at = ring.getBoundingClientRect();
const scale = Math.min(frame.width / image.naturalWidth, frame.height / image.naturalHeight);
return [
  image.naturalWidth,
  0.5 + (at.x + at.width / 2 - frame.x - frame.width / 2) / (scale * image.naturalWidth),
  0.5 + (at.y + at.height / 2 - frame.y - frame.height / 2) / (scale * image.naturalHeight),
];
"""


@pytest.fixture(scope="module")
def family(shared):
    team = shared.new_workspace("family")
    parent = team.create(record=True)
    assert team.call("GET", f"/v1/desktops/{parent}/screenshot", width=320).is_success
    click = {"actions": [{"name": "click_at", "args": {"x": 750, "y": 250}}], "width": 640, "settle": 0}
    team.ok("POST", f"/v1/desktops/{parent}/actions", click)
    team.execute(parent, command=f"echo '{MARKUP}'; exit 3")

    best, cut = team.fork(parent, 2)
    [plain] = team.fork(parent, record=False)
    team.shell(best, "echo mine")
    team.ok("POST", f"/v1/desktops/{best}/verify", {"command": "echo close >&2; echo 0.9996"})
    team.ok("POST", f"/v1/desktops/{plain}/verify", {"reward": 0})
    team.set_limits(storage_bytes=1)
    team.shell(cut, "true")
    desktops = {"parent": parent, "best": best, "cut": cut, "plain": plain}
    return SimpleNamespace(team=team, **{name: team.close(each)["episode"] for name, each in desktops.items()})


def test_a_reward_leads_to_its_steps_and_its_siblings(family, browser):  # noqa: F811
    console = Console(browser).sign_in(with_key(family.team))
    console.click("Runs")
    console.click("Episodes")
    console.click("0.9996")
    console.see("Step 1 of 1", "h2")
    assert console.texts(".stage figure pre") == ["mine\n"]
    assert console.texts(".outputs pre") == ["0.9996\n", "close\n"]
    assert [tile.split()[1:3] for tile in console.texts(".relative .about")] == [
        [str(family.best), "0.9996"],
        [str(family.plain), "0"],
        [str(family.cut), "unscored"],
    ]
    console.script("document.querySelector('.relative').scrollIntoView()")
    wait_until(lambda: console.texts(".relative img"), "a sibling's last screen is shown")

    console.press(Keys.ARROW_LEFT)
    console.see("It exited with status 3", ".stage")
    assert console.texts(".stage figure pre") == [f"{MARKUP}\n"]
    console.press(Keys.HOME)
    console.see(f"Step 1 of episode {family.parent}", "h2")
    assert wait_until(lambda: console.script(RING), "the click is drawn") == pytest.approx([320, 0.75, 0.25], abs=0.005)
    wait_until(lambda: f"step={family.parent}.1" in console.browser.current_url, "the address names the step")
    console.press("a")
    width = "return document.querySelector('.stage .frame > img')?.naturalWidth"
    wait_until(lambda: console.script(width) == 640, "the screen after the click is shown")
    assert console.texts(".marks") == []

    console.click(f"episode {family.parent}")
    console.see("Step 2 of 2", "h2")
    console.see("Forks of this episode", "h2")
    console.browser.find_element("css selector", f".relative[href$='={family.plain}']").click()
    console.see("This episode was not recorded", ".notice")
    console.see("the client gave the reward itself")

    console.script(f"location.hash = '/runs/episode?id={family.cut}'")
    console.see("The recording was cut after 0 of 1 step", ".notice")
    console.click("Delete recording")
    console.submit("Delete recording")
    console.see("The recording was deleted", ".notice")
    assert family.team.ok("GET", f"/v1/episodes/{family.cut}")["recording"]["status"] == "deleted"


@pytest.mark.slow
def test_on_a_slow_tier_only_the_picture_that_is_stepped_to_is_fetched_at_once(family, browser):  # noqa: F811
    console = Console(browser).sign_in(with_key(family.team, limits={"requests_per_minute": 30}))
    console.script(f"location.hash = '/runs/episode?id={family.best}&step={family.parent}.1'")
    console.see("Forks from the same step", "h2")
    console.script("document.querySelector('.relative').scrollIntoView()")
    wait_until(lambda: console.script(RING), "the click is drawn")
    console.press("a")
    wait_until(lambda: not console.texts(".marks") and console.texts(".stage .frame > img"), "the next is shown")
    assert len([url for _, url, _ in console.requests() if "/pictures/" in url]) == 2
    assert len(console.texts(".relative .loading")) == 2


@pytest.mark.slow
def test_a_desktop_that_is_started_to_record_hands_that_on_and_its_open_episode_is_followed(team, browser):  # noqa: F811
    console = Console(browser).sign_in(with_key(team))
    console.click("New desktop")
    console.see("Record every step", "dialog")
    browser.find_element("name", "record").click()
    console.submit("Start")
    console.click("Fork")
    console.submit("Fork")
    parent, copy = team.items("/v1/desktops")
    assert parent["record"] and copy["record"]

    console.click(f"{parent['episode']} (recorded)")
    console.see("open", "h1")
    team.shell(parent["id"], "echo later")
    console.see("$ echo later", ".stage")
