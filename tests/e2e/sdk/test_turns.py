"""Each vendor's example, through that vendor's own client, against a model on the loopback that makes mistakes."""

import base64
import http.server
import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from inside import picture
from sdk import PACKAGE, connect, deskd, environment

LINE = "echo Buy more coffee >note.txt\n"
SKIPPED = "Not executed: an earlier computer action in this turn failed."


@contextmanager
def model(answers):
    """Gives its address, and the requests that it gets."""
    requests = []

    class Model(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            body = json.dumps(answers[len(requests) - 1]).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def run_example(daemon, name, answers):
    with model(answers) as (url, requests):
        addresses = dict.fromkeys(("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), url)
        keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "none")
        theirs = ("ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_")
        variables = {key: value for key, value in environment(daemon).items() if not key.startswith(theirs)}
        command = [sys.executable, PACKAGE / "examples" / name, "mock"]
        variables |= addresses | keys | {"no_proxy": "*"}
        result = subprocess.run(command, env=variables, input="y\n", capture_output=True, text=True, timeout=300)
    assert result.stdout.endswith("reward 1.0\n") and len(requests) == len(answers), result.stdout + result.stderr
    return result.stdout, requests


def use(id, name, toolset="computer", **fields):
    return {"type": "tool_use", "id": id, "name": name, "toolset_name": toolset, "input": fields}


def test_anthropic_is_told_of_mistakes_skipped_actions_and_other_toolsets(daemon):
    turns = [
        [use("a", "cursor_position"), use("b", "left_click", coordinate=[5000, 1]), use("c", "type", text="oops")],
        [use("d", "left_click", "browser", coordinate=[1, 1]), use("e", "type", text=LINE)],
        [{"type": "text", "text": "Done."}],
    ]
    usage = {"input_tokens": 1, "output_tokens": 1}
    answers = [{"id": "m", "type": "message", "role": "assistant", "content": turn, "usage": usage} for turn in turns]
    _, requests = run_example(daemon, "anthropic_loop.py", answers)
    (a, b, c), (d, e) = (request["messages"][-1]["content"] for request in requests[1:])
    assert [(each["tool_use_id"], each["toolset_name"], each.get("is_error")) for each in (a, b, c, d, e)] == [
        ("a", "computer", None),
        ("b", "computer", True),
        ("c", "computer", True),
        ("d", "browser", True),
        ("e", "computer", None),
    ]
    assert a["content"] == [{"type": "text", "text": "X=640, Y=400"}]
    assert b["content"][0]["text"].startswith('"input.coordinate" must be on the screen')
    assert c["content"] == [{"type": "text", "text": SKIPPED}]
    assert picture(e["content"][0]["source"]["data"]).size == (1280, 800)


def test_openai_always_gets_its_picture_and_a_safety_check_is_put_to_the_person(daemon):
    def call(id, *actions, checks=()):
        return {"type": "computer_call", "id": id, "call_id": id, "actions": actions, "pending_safety_checks": checks}

    check = {"id": "s", "code": "malicious_instructions", "message": "Suspicious."}
    turns = [
        [call("a", {"type": "type", "text": "oops"}, {"type": "keypress", "keys": ["NOSUCH"]}), call("b")],
        [call("c", {"type": "click", "button": "left", "x": 640, "y": 400}, {"type": "type", "text": LINE})],
        [],
    ]
    turns[1][0]["pending_safety_checks"] = [check]
    output, requests = run_example(daemon, "openai_loop.py", [{"id": "r", "output": turn} for turn in turns])
    (a, b, note), (c,) = (request["input"] for request in requests[1:])
    for result, id in ((a, "a"), (b, "b"), (c, "c")):
        assert (result["type"], result["call_id"]) == ("computer_call_output", id)
        assert picture(result["output"]["image_url"].removeprefix("data:image/png;base64,")).size == (1280, 800)
    assert '"actions[1].keys" has the unknown key "NOSUCH"' in note["content"] and SKIPPED in note["content"]
    assert output.startswith("Suspicious. Go on?") and c["acknowledged_safety_checks"] == [check]


def test_gemini_is_answered_for_each_call_and_after_a_malformed_one(daemon):
    def turn(*calls):
        parts = [{"functionCall": {"id": name, "name": name, "args": args}} for name, args in calls]
        return {"candidates": [{"content": {"role": "model", "parts": parts or [{"text": "Done."}]}}]}

    safety = {"decision": "require_confirmation", "explanation": "Risky."}
    answers = [
        turn(("click", {"x": 1200, "y": 1}), ("type", {"text": "oops"})),
        {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
        turn(("type", {"text": LINE[:-1], "press_enter": True, "intent": "Write it", "safety_decision": safety})),
        turn(),
    ]
    output, requests = run_example(daemon, "gemini_loop.py", answers)
    (a, b), (retry,), (c,) = (request["contents"][-1]["parts"] for request in requests[1:])
    a, b, c = (part["functionResponse"] for part in (a, b, c))
    assert (a["id"], a["name"]) == ("click", "click") and "x is 0 to 1000" in a["response"]["error"]
    assert b["response"]["error"] == SKIPPED and "malformed" in retry["text"]
    assert output.startswith("Risky.") and c["response"]["safety_acknowledgement"] == "true"
    [screen] = c["parts"][0].values()
    assert picture(base64.urlsafe_b64decode(screen["data"])).size == (1280, 800)


def test_a_large_screen_is_shown_at_the_vendors_size_and_other_tools_are_left_to_the_caller(daemon):
    with connect(daemon) as client:
        env = client.create()
        env.record["screen"] = {"width": 3840, "height": 2400}
        assert [env.picture_size(vendor) for vendor in ("anthropic", "openai")] == [(1356, 848), (1517, 948)]
        blocks = [use("a", "bash", None, command="ls"), use("b", "mouse_move", coordinate=[1355, 847])]
        [result] = env.take_turn({"content": blocks}, leave=["bash"])
        assert picture(result["content"][0]["source"]["data"]).size == (1356, 848)
        assert env.step({"action": "cursor_position"}).results == [{"ok": True, "x": 1279, "y": 799}]

        [result] = env.take_turn({"content": [use("c", "type", text="\ud800")]})
        assert result["is_error"]
        with pytest.raises(ValueError, match="whole response"):
            env.take_turn([use("d", "screenshot")])
        env.close()
        with pytest.raises(deskd.EnvGone):
            env.take_turn({"content": [use("e", "screenshot")]})
