"""Evaluations for `inspect eval`, whose model is a script."""

import base64
import io

from deskd.inspect import Config
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import computer
from inspect_ai.util import sandbox
from PIL import Image

CALLS = [
    {"action": "left_click", "coordinate": [2000, 10]},
    {"action": "left_click", "coordinate": [683, 384]},
    {"action": "cursor_position"},
    {"action": "type", "text": "cat question >answer; xdotool getmouselocation >pointer"},
    {"action": "key", "text": "Enter"},
    {"action": "zoom", "region": [0, 0, 683, 384]},
]


def size_of(message):
    return Image.open(io.BytesIO(base64.b64decode(message.content[0].image.split(",")[1]))).size


@scorer(metrics=[accuracy()])
def answered():
    async def score(state, target):
        mistake, click, position, *_, zoom = (message for message in state.messages if message.role == "tool")
        assert "must be on the screen" in mistake.error.message and position.text == "X=683,Y=384"
        assert size_of(click) == (1366, 768) and size_of(zoom)[1] == 768
        assert (await sandbox().read_file("pointer")).startswith("x:640 y:400")
        large = await sandbox().exec(["sh", "-c", "wc -c; exit 4"], input=bytes(2 << 20))
        assert (large.stdout, large.returncode) == (f"{2 << 20}\n", 4)
        return Score(value=int(await sandbox().read_file("answer") == target.text))

    return score


@task
def drive():
    outputs = [ModelOutput.for_tool_call("mockllm/model", "computer", arguments) for arguments in CALLS]
    outputs.append(ModelOutput.from_content("mockllm/model", "Done."))
    for output in outputs:
        output.usage = ModelUsage()  # Counting would fetch a vocabulary.
    return Task(
        [Sample("Copy the question.", target="42", files={"question": "42"})],
        solver=[use_tools(computer()), generate()],
        scorer=answered(),
        model=get_model("mockllm/model", custom_outputs=outputs),
        sandbox=("deskd", Config(record=True)),
    )


@solver
def sleeper():
    async def solve(state, generate):
        await sandbox().exec(["sleep", "1000"])

    return solve


@task
def hang():
    return Task([Sample("a"), Sample("b")], solver=sleeper(), model="mockllm/model", sandbox=("deskd", "default"))
