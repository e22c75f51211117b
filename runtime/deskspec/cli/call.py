"""`deskspec call`."""

import json
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from deskspec.client import HttpTransport, Reply

EXIT_REFUSED = 1


@click.command()
@click.argument("operation", required=False)
@click.argument("arguments", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--url", help="The server. Not needed if you run just one on this machine.")
@click.option("--token", help="Its token. Found by itself for a server that you run on this machine.")
@click.option("--role", help="The role to act as.")
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), metavar="FILE", help="Save the result's image.")
def call(
    operation: str | None,
    arguments: Sequence[str],
    url: str | None,
    token: str | None,
    role: str | None,
    out: Path | None,
) -> int:
    """Call a tool, an `extension.method` or a data-plane method, and print its result.

    A VALUE is text where the operation takes text, and JSON otherwise. Without OPERATION, list them all.
    A required request_id that you leave out is made up.

    \b
      deskspec call computer_screenshot --out screen.png
      deskspec call computer_click x=640 y=400
      deskspec call computer_key keys='["Control", "c"]'
      deskspec call computer-ready.status
    """
    from deskspec.client import HttpTransport  # A `Client` would import the models of every extension.
    from deskspec.client.local import locate
    from deskspec.contract import CodedError, UsageError
    from deskspec.generated import core

    url, local_token = locate(url)
    token = token or local_token or os.environ.get(core.CONTROL_TOKEN_VARIABLE)
    try:
        with closing(HttpTransport(url, token=token, role=role)) as transport:
            if operation is None:
                _list_operations(transport)
            else:
                _print(_call(transport, operation, arguments, out), out)
    except core.UnreachableError as error:
        raise UsageError(f"{error.message}; start a desktop with `deskspec up`, or name one with --url") from None
    except core.UnauthorizedError as error:
        click.echo(f"{error.code}: {error.message} (give it with --token)", err=True)
        return EXIT_REFUSED
    except CodedError as error:
        click.echo(error, err=True)
        return EXIT_REFUSED
    return 0


def _list_operations(transport: "HttpTransport") -> None:
    from deskspec.client.lookup import targets_of

    for name, (_, schema) in targets_of(transport.run(transport.protocol.card())).items():
        required = schema.get("required", ())
        click.echo(" ".join([name, *(key if key in required else f"[{key}]" for key in schema.get("properties", ()))]))


def _call(transport: "HttpTransport", operation: str, pairs: Sequence[str], out: Path | None) -> "Reply":
    from uuid import uuid4

    from deskspec.client.lookup import find
    from deskspec.contract import CodedError, UsageError

    card = transport.run(transport.protocol.card())
    try:
        target, schema = find(card, operation)
    except CodedError as error:
        raise UsageError(f"{error.message}; {error.hint}") from None
    if out and not out.parent.is_dir():
        raise UsageError(f"there is no folder {out.parent}; choose another --out")
    properties = schema.get("properties", {})
    arguments = dict(_argument(pair, properties) for pair in pairs)
    # The data plane ignores an unknown argument, so a typo would pass for a success.
    if target.kind == "rpc" and schema and (unknown := sorted(arguments.keys() - properties.keys())):
        raise UsageError(f"{operation} has no argument {unknown[0]}; it takes {', '.join(properties) or 'none'}")
    if "request_id" in schema.get("required", ()):
        arguments.setdefault("request_id", uuid4().hex)
    if out and out.suffix.lower() in (".jpg", ".jpeg") and "jpeg" in properties.get("format", {}).get("enum", ()):
        arguments.setdefault("format", "jpeg")
    return transport.run(transport.protocol.untyped(target, arguments))


def _argument(pair: str, properties: dict[str, Any]) -> tuple[str, object]:
    name, separator, text = pair.partition("=")
    if not separator:
        raise click.UsageError(f"Write {pair!r} as NAME=VALUE.")
    declared = properties.get(name, {}).get("type", ())
    if "string" in ([declared] if isinstance(declared, str) else declared):
        return name, text
    try:
        return name, json.loads(text)
    except (ValueError, RecursionError):
        if declared == "array":
            raise click.UsageError(f"""{name} takes a JSON list, as in {name}='["a", "b"]'.""") from None
        return name, text


def _print(reply: "Reply", out: Path | None) -> None:
    from deskspec.contract import UsageError

    click.echo(json.dumps(reply.value, indent=2, ensure_ascii=False))
    if out is None:
        if reply.image:
            click.echo("The result has an image; --out FILE saves it.", err=True)
        return
    if reply.image is None:
        raise UsageError("the call was made, but gave no image for --out; input tools give one with screenshot=true")
    try:
        reply.image.save(out)
    except OSError as error:
        raise UsageError(f"the call was made, but {out} can't be written: {error.strerror}") from None
