import pytest

from tests.agents.real.harness import run_cases


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("kind", ["claude_code", "codex", "opencode", "copilot_cli", "pi"])
def test_a_real_program_works_in_its_sandbox(kind):
    run_cases(kind, "tests/agents/real/confined.py", "-k", f"{kind}]")
