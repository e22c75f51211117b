"""TypeScript's names, literals and comments. Generated names are public, so these rules don't change."""

import json
import re
import textwrap

_WIDTH = 120
_KEYWORDS = frozenset(
    """arguments await break case catch class const continue debugger default delete do else enum eval export extends
    false finally for function if implements import in instanceof interface let new null package private protected
    public return static super switch this throw true try typeof var void while with yield
    any bigint boolean infer keyof never number object readonly string symbol undefined unique unknown""".split()  # noqa: SIM905
)
# An object with a `then` would be taken for a promise.
_TAKEN_BY_OBJECTS = frozenset({"constructor", "then"})
_TAKEN_BY_PACKAGES = frozenset({"app", "card", "transport", "runtime", "deskspec", "fromBase64", "toBase64"})


def method_name(python_name: str) -> str:
    return _camel(python_name, _TAKEN_BY_OBJECTS)


def module_name(python_name: str) -> str:
    return _camel(python_name, _KEYWORDS | _TAKEN_BY_OBJECTS | _TAKEN_BY_PACKAGES)


def _camel(python_name: str, taken: frozenset[str]) -> str:
    # An underscore stays unless a capital can stand for it, so that two names never become one.
    name = re.sub(r"_([a-z])", lambda found: found[1].upper(), python_name.removesuffix("_"))
    return f"{name}_" if name in taken else name


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_$][A-Za-z0-9_$]*", name) else literal(name)


def literal(value: object) -> str:
    if isinstance(value, dict):
        # Written plainly, `__proto__` would set the object's prototype.
        keys = (f"[{literal(name)}]" if name == "__proto__" else key(name) for name in value)
        entries = ", ".join(f"{name}: {literal(inner)}" for name, inner in zip(keys, value.values(), strict=True))
        return f"{{ {entries} }}" if entries else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return json.dumps(value, ensure_ascii=isinstance(value, str) and not value.isprintable())


def comment(text: str, depth: int = 0, **tags: str | None) -> str:
    """A doc comment with its line end, or nothing. The text can neither close it nor pass for a tag."""
    indent = "  " * depth
    paragraphs = _as_text(text).splitlines()
    paragraphs += [line for tag, value in tags.items() if value for line in f"@{tag} {_as_text(value)}".splitlines()]
    width = _WIDTH - len(f"{indent}/**  */")
    wrapped = (textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False) for line in paragraphs)
    lines = [line for paragraph in wrapped for line in paragraph or [""]]
    if len(lines) <= 1:
        return "".join(f"{indent}/** {line} */\n" for line in lines)
    return "".join(f"{indent}{line}".rstrip() + "\n" for line in ["/**", *(f" * {line}" for line in lines), " */"])


def _as_text(text: str) -> str:
    return re.sub(r"(?<![\w`])@", r"\\@", text.strip().replace("*/", r"*\/"))
