"""The browser's command line."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePath

from deskspec.generated.browser import Settings
from deskspec.process import Session

ENOUGH_SHARED_MEMORY = 1 << 30  # Tabs crash in a container's usual 64 MiB.

# The start of each flag that is ours to set, and what to do in its place.
OWNED = {
    "--user-data-dir": "the profile is in the home",
    "--disk-cache-dir": "the cache is in the home",
    "--remote-debugging-": "the browser is controlled over a private pipe",
    "--remote-allow-origins": "the browser is controlled over a private pipe",
    "--proxy-": "use the setting `proxy`",
    "--no-proxy-server": "leave the setting `proxy` out",
    "--force-webrtc-ip-handling-policy": "it follows the setting `proxy`",
    "--webrtc-ip-handling-policy": "it follows the setting `proxy`",
    "--headless": "use `--driver browser`",
    "--window-size": "use the setting `window`",
    "--lang": "use the setting `locale`",
    "--disable-dev-shm-usage": "it is set where /dev/shm is small",
}
UNATTENDED = (
    "--no-first-run",
    "--no-default-browser-check",
    "--hide-crash-restore-bubble",
    "--disable-search-engine-choice-screen",
    "--password-store=basic",  # A keyring would ask to be unlocked.
    "--use-mock-keychain",  # The same on macOS.
    "--allow-pre-commit-input",  # Or keys are dropped for a moment after each page has loaded.
    "--disable-smooth-scrolling",  # Nothing tells that one is about to begin, and an agent has no use for the glide.
    "--enable-aggressive-domstorage-flushing",  # Local storage is written within a second, which a snapshot relies on.
    "--test-type",  # No bar that warns of a flag.
)
# For services that no flag turns off. The browser refuses port 9 before it asks a resolver or a proxy.
NOWHERE = "https://nowhere.invalid:9"
NO_BACKGROUND_TRAFFIC = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-breakpad",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-field-trial-config",
    "--no-pings",
    f"--gaia-url={NOWHERE}",
    f"--gcm-checkin-url={NOWHERE}",
    f"--component-updater=url-source={NOWHERE}",
)
DISABLED_FEATURES = (
    "AutofillServerCommunication",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",  # It shows the last page a while longer, and drops input meanwhile.
    "Translate",
    "TreatUnsafeDownloadsAsActive",  # It cancels a download over http that an https page links to.
)
# Each starts a renderer that most episodes never use. The browser draws these parts itself, or loads them when shown.
PRELOADING_FEATURES = (
    "InitialWebUI",
    "PreloadTopChromeWebUI",
    "SpareRendererForSitePerProcess",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxPopup",
    "WebUIReloadButton",
)
# Each process costs a start of the whole program. Renderers keep theirs, and their sandbox.
FEWER_PROCESSES = ("--in-process-gpu", "--no-unsandboxed-zygote", "--enable-features=NetworkServiceInProcess2")
_GRAPHICS_FLAG = re.compile(r"--?[\w-]*(gpu|vulkan|use-gl|use-angle)")
_FEATURE_LISTS = ("--enable-features=", "--disable-features=")


def instead_of(flag: str) -> str | None:
    """What to do in place of a flag that is ours to set, or None for any other."""
    spelt = f"-{flag}" if flag.startswith("-") and not flag.startswith("--") else flag  # Chromium takes both.
    return next((cure for start, cure in OWNED.items() if spelt.startswith(start)), None)


def cache_of(profile: str) -> str:
    return f".cache/{PurePath(profile).name}"


def for_sandbox(session: Session, given: Sequence[str]) -> list[str]:
    """The flags that suit our sandbox, if the session has one."""
    if not (sandbox := session.sandbox):
        return []
    flags = [] if sandbox.init else ["--disable-dev-shm-usage"]  # The machine's is out of its reach.
    if any(_GRAPHICS_FLAG.match(flag) for flag in given):
        return flags
    flags.append("--disable-gpu")  # None is in reach, and to find that out costs a process.
    # What breaks out of the graphics code then has the session's rights, which a locked desktop's agent must not get.
    return [*flags, *FEWER_PROCESSES] if sandbox.init and not session.is_locked else flags


def command_line(given: Sequence[str], settings: Settings, home: Path, profile: str, *, headless: bool) -> list[str]:
    """The `given` flags, and then ours."""
    flags = [
        *given,
        f"--user-data-dir={home / profile}",
        f"--disk-cache-dir={home / cache_of(profile)}",
        "--remote-debugging-pipe",
        f"--lang={settings.locale}",
        "--enable-unsafe-swiftshader",  # WebGL without a GPU.
        *UNATTENDED,
        *NO_BACKGROUND_TRAFFIC,
        "--disable-features=" + ",".join([*DISABLED_FEATURES, *PRELOADING_FEATURES]),
    ]
    flags = _with_lists_joined(flags)
    if _shared_memory() < ENOUGH_SHARED_MEMORY:
        flags.append("--disable-dev-shm-usage")
    if settings.proxy:
        # A desktop's own apps are reached directly. Names under .localhost are sites, like any other.
        direct = "" if headless else ";127.0.0.1;[::1];localhost"
        flags += [
            f"--proxy-server={settings.proxy.rstrip('/')}",
            f"--proxy-bypass-list=<-loopback>{direct}",
            "--webrtc-ip-handling-policy=disable_non_proxied_udp",
            "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # The headless shell's name for it.
        ]
    if headless:
        return [*flags, f"--window-size={settings.window.width},{settings.window.height}", "--headless=new"]
    return [*flags, "--start-maximized"]


def _with_lists_joined(flags: Sequence[str]) -> list[str]:
    """Only the last of a repeated flag counts, so each kind of feature list becomes one."""
    joined = [flag for flag in flags if not flag.startswith(_FEATURE_LISTS)]
    for start in _FEATURE_LISTS:
        if lists := [flag.removeprefix(start) for flag in flags if flag.startswith(start)]:
            joined.append(start + ",".join(lists))
    return joined


def _shared_memory() -> int:
    try:
        return shutil.disk_usage("/dev/shm").total
    except OSError:
        return 0
