"""The options for a model, which `eval` and `agent run` share."""

from pathlib import Path
from typing import Any

import click

from deskspec.cli.serving import options

MODEL_KINDS = "anthropic, openai, gemini, uitars, qwen or pyautogui"
MODEL_OPTIONS = ("base_url", "computer_tool", "price", "system_prompt", "temperature", "max_tokens", "pictures")


def _read_text(context: click.Context, option: click.Parameter, path: Path | None) -> str | None:
    try:
        return path.read_bytes().decode("utf-8-sig") if path else None
    except OSError as error:
        raise click.BadParameter(f"the file can't be read ({error.strerror}); give the path of a text file.") from None
    except UnicodeDecodeError:
        raise click.BadParameter(f"{path} isn't UTF-8; give the path of a text file.") from None


model_options = options(
    click.option("--base-url", metavar="URL", help="A model's server, such as vLLM's http://127.0.0.1:8000/v1."),
    click.option("--computer-tool", metavar="TYPE", help="A model's tool or format. Default: by the model's name."),
    click.option(
        "--system-prompt",
        type=click.Path(path_type=Path),
        callback=_read_text,
        metavar="FILE",
        help="A model's system prompt, in place of deskspec's.",
    ),
    click.option("--temperature", type=float, metavar="T", help="A model's. Default: the server's."),
    click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="The most in one reply of a model."),
    click.option("--pictures", type=click.IntRange(1), metavar="N", help="Show a model only its last N screenshots."),
    click.option("--price", metavar="IN,OUT", help="US dollars for a million input and output tokens, for the cost."),
)


def take_given(chosen: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Remove these options from `chosen`, and give those that have a value."""
    return {name: value for name in names if (value := chosen.pop(name)) not in (None, ())}
