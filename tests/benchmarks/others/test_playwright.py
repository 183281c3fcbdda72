from playwright.sync_api import sync_playwright
from trees import find, middle

import deskd

PAGE = "<title>Ours</title><button onclick='document.title = `Clicked`'>Press me</button>"


def test_playwright_attaches_through_a_tunnel_before_and_after_a_reset():
    with deskd.Client() as client, sync_playwright() as playwright:
        env = client.create("browser")
        tunnel = env.tunnel(9222)
        for _ in range(2):
            browser = playwright.chromium.connect_over_cdp(tunnel.url)
            [page] = browser.contexts[0].pages
            assert page.url == "about:blank"
            page.set_content(PAGE, timeout=120_000)
            env.screenshot(settle=120)
            button = find(env.accessibility(timeout=120), "push button", "Press me")
            env.step({"action": "left_click", "coordinate": middle(button)}, settle=120)
            assert page.title() == "Clicked"
            env.reset()
