"""Models that work a desktop through an API: one loop, and a small class for each API."""

from deskspec.agents.models.anthropic import AnthropicApi
from deskspec.agents.models.api import ModelApi
from deskspec.agents.models.chat import PyAutoGuiApi, QwenApi, UiTarsApi
from deskspec.agents.models.gemini import GeminiApi
from deskspec.agents.models.openai import OpenAiApi

VENDORS: dict[str, type[ModelApi]] = {
    "anthropic": AnthropicApi,
    "openai": OpenAiApi,
    "gemini": GeminiApi,
    "uitars": UiTarsApi,
    "qwen": QwenApi,
    "pyautogui": PyAutoGuiApi,
}
"""By the name that stands before the colon in `anthropic:MODEL`."""
