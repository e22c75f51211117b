"""Serving an Agent Skill, for any environment."""

from deskspec.skills.skill import ServedSkill, Skill

__all__ = ["ServedSkill", "Skill"]
