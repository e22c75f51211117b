"""The `skill/v1` extension."""

from collections.abc import Awaitable, Callable

from deskspec.contract import Context
from deskspec.generated.skill import GetRequest, GetResponse, SkillHandler
from deskspec.skills.skill import Skill


class ServedSkill(SkillHandler):
    """Serves a fixed skill, or one that an async function writes for each request."""

    def __init__(self, skill: Skill | Callable[[], Awaitable[Skill]]) -> None:
        self._skill = skill

    async def get(self, request: GetRequest, context: Context) -> GetResponse:
        skill = self._skill if isinstance(self._skill, Skill) else await self._skill()
        return GetResponse(
            name=request.name,
            description=skill.description,
            skill_md=skill.markdown(request.name),
            files=dict(skill.files) or None,
        )
