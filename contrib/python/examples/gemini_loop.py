"""Gemini drives a desktop. Usage: python gemini_loop.py MODEL, with GEMINI_API_KEY set."""

import sys

from google import genai
from google.genai import types

import deskd

TASK = "Write Buy more coffee into the file note.txt, with the terminal that is open."
CHECKER = "echo Buy more coffee | cmp -s - ~user/note.txt && echo 1 || echo 0"

gemini = genai.Client()
computer = types.Tool(computer_use=types.ComputerUse(environment=types.Environment.ENVIRONMENT_DESKTOP))
chat = gemini.chats.create(model=sys.argv[1], config=types.GenerateContentConfig(tools=[computer]))
with deskd.Client() as client, client.create(ttl=900) as env:
    screen = env.screenshot(width=env.picture_size("gemini")[0])
    response = chat.send_message([TASK, types.Part.from_bytes(data=bytes(screen), mime_type=screen.media_type)])
    for _ in range(30):
        try:
            results = env.take_turn(response)
        except deskd.NeedsConfirmation as question:
            if input(f"{' '.join(question.reasons)} Go on? [y/N] ") != "y":
                break
            results = env.take_turn(response, confirmed=True)
        if not results:
            break
        response = chat.send_message([types.Part(**result) for result in results])
    print("reward", env.verify(CHECKER, files=["note.txt"])["reward"])
