"""A skill's text, the SKILL.md format, and the `skill/v1` extension that serves it."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from deskspec.contract import Context, UsageError
from deskspec.contract.fitting import fault_of
from deskspec.generated.skill import SCHEMAS, GetRequest, GetResponse, SkillHandler

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# Valid names that YAML would read as a number, a date, a boolean or null.
_NOT_TEXT_IN_YAML = re.compile(
    r"[0-9]+(e-?[0-9]+)?|0[box][0-9a-f]+|[0-9]{4}(-[0-9]{1,2}){2}|true|false|yes|no|on|off|null"
)


@dataclass(frozen=True)
class Skill:
    """An Agent Skill. `body` is Markdown, and `files` are further text files, by their paths beside SKILL.md."""

    description: str
    body: str
    files: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in (("Description", self.description.strip()), ("Files", dict(self.files))):
            if fault := fault_of(SCHEMAS[name], value):
                raise UsageError(f"a skill's {name.lower()}: {fault.message}")

    @classmethod
    def from_file(cls, path: Path | str, *, default_description: str | None = None) -> Self:
        """Read Markdown. Its front matter gives the description, and is otherwise dropped."""
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
        except OSError as error:
            raise UsageError(f"can't read the skill {path}: {error.strerror}") from None
        except UnicodeError:
            raise UsageError(f"the skill {path} isn't UTF-8; save it as that") from None
        front_matter = _FRONT_MATTER.match(text)
        description = (front_matter and _description(front_matter[1], path)) or default_description
        if not description:
            raise UsageError(f"the skill {path} has no description; start it with ---, `description: ...` and ---")
        try:
            return cls(description, text[front_matter.end() if front_matter else 0 :].strip("\n") + "\n")
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None

    def markdown(self, name: str) -> str:
        """The whole SKILL.md."""
        written = json.dumps(name) if _NOT_TEXT_IN_YAML.fullmatch(name) else name
        return f"---\nname: {written}\ndescription: {json.dumps(self.description)}\n---\n\n{self.body}"


def _description(front_matter: str, path: Path | str) -> str | None:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        keys = YAML(typ="base", pure=True).load(front_matter)
    except YAMLError:
        raise UsageError(f"the front matter of {path} isn't YAML; quote a description that has a colon") from None
    description = keys.get("description") if isinstance(keys, dict) else None
    return description.strip() if isinstance(description, str) else None


class ServedSkill(SkillHandler):
    """Serves a fixed skill, or one that an async function writes for each request."""

    def __init__(self, skill: Skill | Callable[[], Awaitable[Skill]]) -> None:
        self._skill = skill

    async def get(self, request: GetRequest, context: Context) -> GetResponse:
        skill = self._skill if isinstance(self._skill, Skill) else await self._skill()
        return GetResponse(
            name=request.name,
            description=skill.description.strip(),  # as it was checked
            skill_md=skill.markdown(request.name),
            files=dict(skill.files) or None,
        )
