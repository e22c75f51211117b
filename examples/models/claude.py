"""Give Claude a desktop: python examples/models/claude.py "Open a terminal and find the kernel's version" """

import sys

from anthropic import Anthropic, omit
from anthropic.types.beta import BetaMessageParam

from deskspec import Desktop
from deskspec.adapters import Adapter

MODEL = "claude-opus-5-6"
MAX_TURNS = 50

with Anthropic() as claude, Desktop() as desktop:
    print("Watch at", desktop.info.view_url)
    adapter = Adapter(desktop, "computer_toolset_20260801")
    messages: list[BetaMessageParam] = [{"role": "user", "content": sys.argv[1]}]
    for _ in range(MAX_TURNS):
        reply = claude.beta.messages.create(
            model=MODEL, max_tokens=4096, tools=[adapter.tool()], betas=adapter.betas or omit, messages=messages
        )
        results = adapter.respond(reply.content)
        if not results:
            print(*(block.text for block in reply.content if block.type == "text"))
            break
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    else:
        sys.exit(f"Not done after {MAX_TURNS} turns.")
