"""The browser's command line."""

import shutil
from collections.abc import Sequence
from pathlib import Path, PurePath

from deskspec.generated.browser import Settings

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


def instead_of(flag: str) -> str | None:
    """What to do in place of a flag that is ours to set, or None for any other."""
    spelt = f"-{flag}" if flag.startswith("-") and not flag.startswith("--") else flag  # Chromium takes both.
    return next((cure for start, cure in OWNED.items() if spelt.startswith(start)), None)


def cache_of(profile: str) -> str:
    return f".cache/{PurePath(profile).name}"


def command_line(given: Sequence[str], settings: Settings, home: Path, profile: str, *, headless: bool) -> list[str]:
    """The `given` flags, and then ours."""
    # Only the last of a repeated flag counts, so the lists of features become one.
    disabling = "--disable-features="
    features = [flag.removeprefix(disabling) for flag in given if flag.startswith(disabling)]
    flags = [
        *(flag for flag in given if not flag.startswith(disabling)),
        f"--user-data-dir={home / profile}",
        f"--disk-cache-dir={home / cache_of(profile)}",
        "--remote-debugging-pipe",
        f"--lang={settings.locale}",
        "--enable-unsafe-swiftshader",  # WebGL without a GPU.
        *UNATTENDED,
        *NO_BACKGROUND_TRAFFIC,
        disabling + ",".join([*features, *DISABLED_FEATURES, *PRELOADING_FEATURES]),
    ]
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


def _shared_memory() -> int:
    try:
        return shutil.disk_usage("/dev/shm").total
    except OSError:
        return 0
