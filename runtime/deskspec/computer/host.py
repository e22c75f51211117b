"""What this machine is, in the card's words."""

import platform
import sys
from collections.abc import Mapping

from deskspec.generated.computer import Platform

_SYSTEMS = {"darwin": "macos", "win32": "windows"}
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def detect_platform(environ: Mapping[str, str]) -> Platform:
    """`environ` is the session's."""
    system, machine = _SYSTEMS.get(sys.platform, sys.platform), platform.machine().lower()
    arch = _ARCHITECTURES.get(machine, machine) or None
    if system != "linux":
        return Platform(os=system, arch=arch)
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    return Platform(
        os=system,
        arch=arch,
        distribution=release.get("ID"),
        version=release.get("VERSION_ID"),
        display=_display_server(environ),
    )


def _display_server(environ: Mapping[str, str]) -> str | None:
    if (declared := environ.get("XDG_SESSION_TYPE")) in ("x11", "wayland"):
        return declared
    if environ.get("DISPLAY"):
        return "x11"
    return "wayland" if environ.get("WAYLAND_DISPLAY") else None
