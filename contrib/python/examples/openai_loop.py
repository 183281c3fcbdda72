"""One of OpenAI's models drives a desktop. Usage: python openai_loop.py MODEL, with OPENAI_API_KEY set."""

import sys

import openai

import deskd

TASK = "Write Buy more coffee into the file note.txt, with the terminal that is open."
CHECKER = "echo Buy more coffee | cmp -s - ~user/note.txt && echo 1 || echo 0"

responses = openai.OpenAI().responses
with deskd.Client() as client, client.create(ttl=900) as env:
    response = responses.create(model=sys.argv[1], tools=[{"type": "computer"}], input=TASK)
    for _ in range(30):
        try:
            results = env.take_turn(response)
        except deskd.NeedsConfirmation as question:
            if input(f"{' '.join(question.reasons)} Go on? [y/N] ") != "y":
                break
            results = env.take_turn(response, confirmed=True)
        if not results:
            break
        response = responses.create(
            model=sys.argv[1], tools=[{"type": "computer"}], input=results, previous_response_id=response.id
        )
    print("reward", env.verify(CHECKER, files=["note.txt"])["reward"])
