"""Serving an Agent Skill, for any environment."""

from deskspec.skills.handler import ServedSkill
from deskspec.skills.skill import Skill

__all__ = ["ServedSkill", "Skill"]
