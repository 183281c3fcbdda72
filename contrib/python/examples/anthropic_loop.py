"""Claude drives a desktop. Usage: python anthropic_loop.py MODEL, with ANTHROPIC_API_KEY set."""

import sys

import anthropic

import deskd

TASK = "Write Buy more coffee into the file note.txt, with the terminal that is open."
CHECKER = "echo Buy more coffee | cmp -s - ~user/note.txt && echo 1 || echo 0"

claude = anthropic.Anthropic()
with deskd.Client() as client, client.create(ttl=900) as env:
    messages: list[anthropic.types.MessageParam] = [{"role": "user", "content": TASK}]
    for _ in range(30):
        response = claude.messages.create(
            model=sys.argv[1], max_tokens=4096, tools=[{"type": "computer_toolset_20260801"}], messages=messages
        )
        if not (results := env.take_turn(response)):
            break
        messages += [{"role": "assistant", "content": response.content}, {"role": "user", "content": results}]
    print("reward", env.verify(CHECKER, files=["note.txt"])["reward"])
