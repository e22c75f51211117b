"""The real Claude Code and Codex behind A2A, offline. test_cli_agents.py runs these."""

from tests.agents.a2a.clients import said, served_with_clients
from tests.agents.real import claude_code_and_codex as real
from tests.agents.real.harness import SCREEN
from tests.agents.real.script import INPUT_TOKENS, Call, Say

cli, desktop, kind = real.cli, real.desktop, real.kind


async def test_it_clicks_on_the_desktop_that_it_was_given_and_remembers_it(cli, desktop):
    server, witness = desktop
    witness.forget()
    cli.model.on("Click it", Call("computer_screenshot"), Call("computer_click", {"x": 21, "y": 34}), Say("Clicked."))
    cli.model.on("Say more", Say("More."))
    async with served_with_clients(cli.kind, run_options=cli.where) as clients:
        await clients.post("mcp-config", name=server.name, url=server.url, headers=server.headers)
        await clients.post("skill-config", name="aim", description="Aiming.", skill_md="Aim before you press.")
        text, trailer = said((await clients.send("Click it", context_id="c")).status)
        assert text == "Clicked.", trailer
        assert (trailer["usage"]["tool_call_count"], trailer["usage"]["input_tokens"]) == (2, 3 * INPUT_TOKENS)
        assert [(press["x"], press["y"]) for press in await witness.wait_for("down")] == [(21, 34)]
        assert [picture.size for picture in cli.model.last().pictures()] == [SCREEN]
        assert said((await clients.send("Say more", context_id="c")).status)[0] == "More."
        assert "".join(cli.model.last().texts("user")).count("Aim before you press.") == 1
