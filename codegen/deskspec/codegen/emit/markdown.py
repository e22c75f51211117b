"""Putting a spec's text into Markdown. Code spans, paragraphs and lists keep their meaning, and the rest stays text."""

import json
import re

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(?:[^\n]|\n(?![ \t]*\n))+?(?<!`)\1(?!`)")
_MARKUP = re.compile(r"[\\`*\[\]<>|~$#]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_RULE = re.compile(r"^(?=[-= ]+$)", re.MULTILINE)
_JSON_WIDTH = 100


def prose(text: str) -> str:
    text = "\n".join(line.strip() for line in text.strip().splitlines())
    pieces, done = [], 0
    for span in _CODE_SPAN.finditer(text):
        pieces += [_escaped(text[done : span.start()]), span[0].replace("\n", " ")]
        done = span.end()
    return _RULE.sub(r"\\", "".join([*pieces, _escaped(text[done:])]))


def line(text: str) -> str:
    return prose(" ".join(text.split()))


def cell(markdown: str) -> str:
    """A table splits at a pipe even inside a code span. Outside one, `prose` has escaped it already."""
    return _CODE_SPAN.sub(lambda span: span[0].replace("|", r"\|"), markdown)


def code(text: str) -> str:
    text = text if text.strip() and text.isprintable() else json.dumps(text)
    ticks = "`" * (_longest_ticks(text) + 1)
    space = " " if {text[0], text[-1]} & {"`", " "} else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def literal(value: object) -> str:
    return code(json.dumps(value, ensure_ascii=False))


def json_block(value: object) -> str:
    """No line of JSON starts with a backtick, so nothing in it can close the fence."""
    return f"```json\n{_folded(value, '')}\n```"


def anchor(heading: str) -> str:
    """The fragment that GitHub gives a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda mark: "&#96;" if mark[0] == "`" else f"\\{mark[0]}", text)


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _folded(value: object, indent: str) -> str:
    """JSON in which whatever fits on a line stays on one."""
    flat, deeper = json.dumps(value, ensure_ascii=False), f"{indent}  "
    if len(indent) + len(flat) <= _JSON_WIDTH or not isinstance(value, dict | list):
        return flat
    if isinstance(value, dict):
        items = [f"{json.dumps(key, ensure_ascii=False)}: {_folded(item, deeper)}" for key, item in value.items()]
    else:
        items = [_folded(item, deeper) for item in value]
    return f"{flat[0]}\n{deeper}" + f",\n{deeper}".join(items) + f"\n{indent}{flat[-1]}"
