import json

from browser import browser  # noqa: F401
from callers import with_key
from console_user import Console
from harness import pick


def test_a_bad_file_starts_nothing_and_what_is_typed_wins_over_a_good_one(team, browser, tmp_path):  # noqa: F811
    console = Console(browser).sign_in(with_key(team))
    console.click("Runs")
    console.click("New run")
    console.fill("Name", "typed")

    def load(content, shown):
        (tmp_path / "tasks.json").write_bytes(content)
        browser.find_element("css selector", "[type=file]").send_keys(str(tmp_path / "tasks.json"))
        console.see(shown, "dialog")

    good = json.dumps({"name": "the file's", "copies": 3, "tasks": [{"name": "café", "ttl": 100}]}, ensure_ascii=False)
    load(good.encode(), "1,600 vCPU-seconds")
    console.fill("Copies of each task", "2")
    load(good.encode("cp1252"), '"tasks.json": line 1 is not UTF-8')
    load(b'{"tasks": [{"name": "a",\n"name": "b"}]}', '"tasks.json": line 2 is not valid JSON')
    console.click("Start run")
    console.see("duplicate object key", "dialog .bad")
    assert team.ids("runs") == []

    load(good.encode(), "1 task from tasks.json")
    browser.find_element("name", "record").click()
    console.submit("Start run")
    run = team.ok("DELETE", f"/v1/runs/{team.ids('runs')[0]}")
    assert (*pick(run, "name", "copies", "record"), run["tasks"][0]["name"]) == ("typed", 2, True, "café")
