"""A model's whole turn: its calls are performed in order, and answered in its vendor's form."""

import math
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from . import api
from ._results import Json, Screenshot, Step
from .errors import InvalidRequest, NeedsConfirmation

Vendor = Literal["anthropic", "openai", "gemini"]
Act = Callable[[Json], Awaitable[Step]]

SKIPPED = "Not executed: an earlier computer action in this turn failed."


@dataclass
class ToolCall:
    """One call, and how it went."""

    item: Json
    tool: str
    is_action: bool
    concerns: list[str]
    """For which the vendor wants a person's consent."""
    error: str | None = None
    text: str | None = None
    picture: Screenshot | None = None


def anthropic_calls(turn: Json) -> Iterator[ToolCall]:
    for block in turn["content"]:
        if block["type"] == "tool_use":
            tool = block.get("toolset_name") or block["name"]
            yield ToolCall(block, tool, "computer" in tool, [])


def anthropic_results(calls: list[ToolCall]) -> Iterator[Json]:
    for call in calls:
        result: Json = {"type": "tool_result", "tool_use_id": call.item["id"], "content": []}
        if call.item.get("toolset_name"):
            result["toolset_name"] = call.item["toolset_name"]
        if call.error or call.text or not call.picture:
            result["content"].append({"type": "text", "text": call.error or call.text or "OK"})
        # An error may hold only text.
        if call.error:
            result["is_error"] = True
        elif call.picture:
            source = {"type": "base64", "media_type": call.picture.media_type, "data": call.picture.base64}
            result["content"].append({"type": "image", "source": source})
        yield result


def openai_calls(turn: Json) -> Iterator[ToolCall]:
    for item in turn["output"]:
        if item["type"] == "computer_call":
            checks = item.get("pending_safety_checks") or []
            yield ToolCall(item, "computer", True, [check.get("message") or check["id"] for check in checks])
        elif item["type"] == "function_call":
            yield ToolCall(item, item["name"], False, [])


def openai_results(calls: list[ToolCall]) -> Iterator[Json]:
    for call in calls:
        if not call.is_action or not call.picture:
            yield {"type": "function_call_output", "call_id": call.item["call_id"], "output": call.error}
            continue
        screen = {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{call.picture.base64}"}
        result = {"type": "computer_call_output", "call_id": call.item["call_id"], "output": screen}
        yield result | ({"acknowledged_safety_checks": call.item["pending_safety_checks"]} if call.concerns else {})
    # Its output has no place for an error.
    errors = [
        f"The computer call {call.item['call_id']}: {call.error}" for call in calls if call.is_action and call.error
    ]
    if errors:
        yield {"role": "user", "content": "\n".join(errors)}


def gemini_calls(turn: Json) -> Iterator[ToolCall]:
    candidate = (turn.get("candidates") or [{}])[0]
    for part in candidate.get("content", turn).get("parts", []):
        if call := part.get("function_call") or part.get("functionCall"):
            safety = call.get("args", {}).get("safety_decision")
            concern = safety.get("explanation", "a safety decision") if isinstance(safety, dict) else safety
            yield ToolCall(call, call["name"], True, [str(concern)] if safety else [])
    if candidate.get("finish_reason", candidate.get("finishReason")) == "MALFORMED_FUNCTION_CALL":
        yield ToolCall({}, "", False, [], error="That function call was malformed. Try it again.")


def gemini_results(calls: list[ToolCall]) -> Iterator[Json]:
    for call in calls:
        if not call.item or not call.picture:
            yield {"text": call.error}
            continue
        # The API insists on a URL, which a desktop does not have.
        response = {"url": "", **({"error": call.error} if call.error else {"output": "OK"})}
        if call.concerns:
            response["safety_acknowledgement"] = "true"
        screen = {"inline_data": {"mime_type": call.picture.media_type, "data": call.picture.base64}}
        names = {name: call.item[name] for name in ("id", "name") if name in call.item}
        yield {"function_response": {**names, "response": response, "parts": [screen]}}


class Dialect(NamedTuple):
    marks: set[str]
    """Fields that only its responses have."""
    calls: Callable[[Json], Iterator[ToolCall]]
    results: Callable[[list[ToolCall]], Iterator[Json]]
    always_shows: bool
    """Every result needs a picture."""
    # A larger picture would be scaled down unseen, and the model's coordinates with it.
    longest_edge: int
    most_pixels: int


DIALECTS: dict[Vendor, Dialect] = {
    "anthropic": Dialect({"content"}, anthropic_calls, anthropic_results, False, 1568, 1_150_000),
    "openai": Dialect({"output"}, openai_calls, openai_results, True, 1600, 1600 * 900),
    "gemini": Dialect(
        {"candidates", "parts", "prompt_feedback", "promptFeedback"},
        gemini_calls,
        gemini_results,
        True,
        1600,
        1600 * 900,
    ),
}


def size_at(width: int, screen: api.Screen) -> tuple[int, int]:
    """The size of a screenshot of that width, rounded as deskd does."""
    return width, (screen["height"] * width + screen["width"] // 2) // screen["width"]


def picture_size(vendor: Vendor, screen: api.Screen) -> tuple[int, int]:
    dialect, width, height = DIALECTS[vendor], screen["width"], screen["height"]
    scale = min(1, dialect.longest_edge / max(width, height), math.sqrt(dialect.most_pixels / (width * height)))
    return size_at(int(width * scale + 1e-6), screen)


async def attempt(act: Act, actions: list[Any], **options: Any) -> Step | str:
    """The step, or what was wrong with the actions, in words for the model."""
    try:
        step = await act({"actions": actions, **options})
    except InvalidRequest as refusal:
        if refusal.status != 413 and not str(refusal.details.get("field", "actions")).startswith("actions"):
            raise
        return refusal.message.replace("actions[0].", "", 1) + " Nothing was done."
    except ValueError as error:
        return f"This cannot be sent: {error}. Nothing was done."
    return step if step.ok else step.results[-1]["error"]


async def _perform(act: Act, call: ToolCall, width: int, settle: float) -> None:
    outcome = await attempt(act, [call.item], width=width, settle=settle, screenshot=False)
    if isinstance(outcome, str):
        call.error = outcome
        return
    [result] = outcome.results
    call.picture = result.get("screenshot")
    if "x" in result:
        call.text = f"X={result['x']}, Y={result['y']}"


async def take(
    act: Act, screen: api.Screen, turn: Json, leave: Collection[str], confirmed: bool, settle: float
) -> list[Json]:
    vendors = [name for name, each in DIALECTS.items() if isinstance(turn, Mapping) and each.marks & turn.keys()]
    if not vendors:
        raise ValueError("a turn is the whole response of Anthropic's Messages, OpenAI's Responses or Gemini's API")
    dialect, (width, _) = DIALECTS[vendors[0]], picture_size(vendors[0], screen)
    calls = [call for call in dialect.calls(turn) if call.tool not in ([leave] if isinstance(leave, str) else leave)]
    concerns = [concern for call in calls for concern in call.concerns]
    if concerns and not confirmed:
        raise NeedsConfirmation(concerns)

    actions = [call for call in calls if call.is_action]
    has_failed = False
    for call in calls:
        if not call.is_action:
            call.error = call.error or f'There is no tool "{call.tool}". Use the computer.'
            continue
        if has_failed:
            call.error = SKIPPED
        else:
            await _perform(act, call, width, settle)
            has_failed = call.error is not None
        if not call.picture and (dialect.always_shows or (call is actions[-1] and not call.error)):
            call.picture = (await act({"actions": [], "width": width, "settle": 0})).screenshot
    return list(dialect.results(calls))
