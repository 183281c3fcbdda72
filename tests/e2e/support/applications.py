"""Real applications, each open on something that shows in one block of colour what has been done to it."""

import itertools
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness import wait_until
from inside import Inside, picture

BROWSERS = {
    # Chromium replaces a process of its own that takes 15 s to start, as one may under emulation, and loses the page.
    "chromium": "chromium --no-first-run --kiosk --ipc-connection-timeout=300",
    "firefox": "firefox-esr --kiosk",
}
FIELD, SEND, ASK, CARD, TRAY, BLOCK = [300, 50], [300, 130], [300, 210], [300, 290], [900, 290], (900, 120)
SPINNER, VIDEO = [120, 360], [120, 440]
THANKS = (0, 200, 0)


def click(point):
    return {"action": "left_click", "coordinate": point}


def typing(text):
    return {"action": "type", "text": text}


def drag(start, end):
    return {"action": "left_click_drag", "start_coordinate": start, "coordinate": end}


@contextmanager
def busy_host(desktops=None):
    """Spins four processes for each of `desktops`, or else for each core. Each four have a session, as a QEMU does."""
    line = "for _ in 1 2 3 4; do while :; do :; done & done; wait"
    groups = [
        subprocess.Popen(["sh", "-c", line], start_new_session=True)
        for _ in range(os.cpu_count() if desktops is None else desktops)
    ]
    try:
        yield
    finally:
        for group in groups:
            os.killpg(group.pid, signal.SIGKILL)
            group.wait()


def launch(inside, command, title):
    inside.shell(f"{command} >/dev/null 2>&1 &")
    inside.wait_for_window(title, seconds=480)
    # A browser goes on starting long after its window is there: minutes, when other tests share the host.
    wait_until(lambda: inside.act(settle=150)["settled"], f"{title} has come to rest", seconds=480)


def open_form(inside, browser):
    inside.put("/tmp/form_server.py", Path(__file__).with_name("form_server.py").read_bytes())
    inside.shell("python3 /tmp/form_server.py >/dev/null 2>&1 & until : </dev/tcp/127.0.0.1/8000; do sleep 0.5; done")
    launch(inside, f"{BROWSERS[browser]} http://127.0.0.1:8000/", "Form")


def form_steps(word):
    """Actions on a fresh form, each with the colour that the block has after it."""
    total = sum(word.encode()) % 256
    return [
        (click(FIELD), (0, 1, 0)),
        (typing(word), (total, 1, 0)),
        (click(ASK), (total, 2, 0)),
        (drag(CARD, TRAY), (total, 2, 1)),
        (click(SEND), THANKS),
    ]


SHEET_BLOCK = (900, 400)
SHEET_COLOURS = [(200, 0, 0), (0, 200, 0), (0, 0, 200), (200, 200, 0)]


def open_sheet(inside):
    """The large cell B1 takes its colour from the sum of column A."""
    styles = "".join(
        f'<style:style style:name="Sum{n}" style:family="table-cell">'
        f'<style:table-cell-properties fo:background-color="#{bytes(colour).hex()}"/></style:style>'
        for n, colour in enumerate(SHEET_COLOURS)
    )
    rules = "".join(
        f'<style:map style:condition="cell-content()={n}" style:apply-style-name="Sum{n}"/>' for n in range(4)
    )
    prefixes = {name: name for name in ("office", "style", "table")} | {"fo": "xsl-fo-compatible"}
    spaces = " ".join(f'xmlns:{p}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for p, name in prefixes.items())
    sheet = f"""<?xml version="1.0"?>
<office:document {spaces} xmlns:of="urn:oasis:names:tc:opendocument:xmlns:of:1.2" office:version="1.2"
    office:mimetype="application/vnd.oasis.opendocument.spreadsheet">
<office:styles>{styles}</office:styles>
<office:automatic-styles>
  <style:style style:name="wide" style:family="table-column">
    <style:table-column-properties style:column-width="14cm"/></style:style>
  <style:style style:name="block" style:family="table-cell">{rules}</style:style>
</office:automatic-styles>
<office:body><office:spreadsheet><table:table table:name="Sheet">
  <table:table-column table:style-name="wide" table:number-columns-repeated="2"/>
  <table:table-row><table:table-cell/><table:table-cell table:style-name="block" table:number-rows-spanned="25"
    table:number-columns-spanned="1" table:formula="of:=MOD(SUM([.A1:.A99]);4)"/></table:table-row>
</table:table></office:spreadsheet></office:body></office:document>"""
    inside.put("sheet.fods", sheet.encode())
    quiet = """<items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Misc"><prop oor:name="ShowTipOfTheDay"><value>false</value></prop></item>
<item oor:path="/org.openoffice.Setup/Product"><prop oor:name="ooSetupLastVersion"><value>99.0</value></prop></item>
</items>"""
    inside.put(".config/libreoffice/4/user/registrymodifications.xcu", quiet.replace("items", "oor:items").encode())
    launch(inside, "libreoffice --nologo --calc sheet.fods", "sheet.fods")


def sheet_steps(_word):
    return [
        (typing("1\n"), SHEET_COLOURS[1]),
        (typing("=1+1\n"), SHEET_COLOURS[3]),
        ({"action": "key", "text": "ctrl+z"}, SHEET_COLOURS[1]),
        ({"action": "key", "text": "ctrl+Home Delete"}, SHEET_COLOURS[0]),
        (typing("2\n"), SHEET_COLOURS[2]),
    ]


class Outcome(NamedTuple):
    is_current: bool
    settled: bool
    seconds: float


def play(inside, steps, block=BLOCK, **body):
    """One step for each action. A picture that is called settled must be current, and every step must get there."""
    outcomes = []
    for action, colour in steps:
        began = time.monotonic()
        answer = inside.act(action, screenshot=True, **body)
        seconds = time.monotonic() - began
        rested = answer if answer["settled"] else inside.act(screenshot=True, settle=150)
        first, last = (picture(each["screenshot"]).getpixel(block)[:3] for each in (answer, rested))
        assert (rested["settled"], last) == (True, colour), action
        outcomes.append(Outcome(first == colour, answer["settled"], seconds))
    return outcomes


def play_in_copies(daemon, state, steps, block):
    """Yields each step's outcome, for ever. Its episodes begin in turn with a fork and with a reset."""
    [desktop] = daemon.fork(state)
    try:
        for number in itertools.count():
            yield from play(Inside(daemon, desktop), steps(f"word {number}"), block)
            daemon.ok("POST", f"/v1/desktops/{desktop}/reset")
            if number % 2:
                [desktop] = daemon.fork(desktop, close_parent=True)
    finally:
        daemon.close(desktop)
