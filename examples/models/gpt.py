"""Give an OpenAI model a desktop: python examples/models/gpt.py "Open a terminal and find the kernel's version" """

import sys

from openai import OpenAI

from deskspec import Desktop
from deskspec.adapters import Adapter, SafetyCheckError

MODEL = "gpt-6-astra"
MAX_TURNS = 50

with OpenAI() as openai, Desktop() as desktop:
    print("Watch at", desktop.info.view_url)
    adapter = Adapter(desktop, "computer")
    reply = openai.responses.create(model=MODEL, tools=[adapter.tool()], input=sys.argv[1])
    for _ in range(MAX_TURNS):
        try:
            results = adapter.respond(reply.output)
        except SafetyCheckError as pending:
            if input(f"{pending.checks}\nGo on? [y/N] ") != "y":
                sys.exit("Stopped at a safety check.")
            results = adapter.respond(reply.output, acknowledged=[check["id"] for check in pending.checks])
        if not results:
            print(reply.output_text)
            break
        reply = openai.responses.create(
            model=MODEL, tools=[adapter.tool()], input=results, previous_response_id=reply.id
        )
    else:
        sys.exit(f"Not done after {MAX_TURNS} turns.")
