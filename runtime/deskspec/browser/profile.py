"""The files that we put in a profile: preferences for an unattended launch, and the session that a snapshot saves."""

import asyncio
import json
import logging
import time
from collections.abc import Mapping

from deskspec.browser.flags import cache_of
from deskspec.contract import UsageError
from deskspec.contract.fitting import fault_of
from deskspec.contract.model import JsonObject
from deskspec.data import Home, PathError
from deskspec.generated.browser import DOWNLOADS, SAVED_SESSION, SCHEMAS, UPLOADS, SavedSession, Settings
from deskspec.process import Session
from deskspec.process.clock import Clock
from deskspec.process.libraries import find_shared_library

log = logging.getLogger(__name__)

LARGEST_PREFERENCES = 16 << 20  # Years of use make a few MiB. A larger file counts as broken.
LOCKS = ("SingletonLock", "SingletonSocket", "SingletonCookie")
TIDY_TIMEOUT_S = 60
NO_SYNC_LIBRARY = "libeatmydata.so"
ALLOW, BLOCK = 1, 2
NEVER = 2
# The file types that Chromium holds back on Linux until someone confirms the download. Its preference has no wildcard.
HELD_TYPES = (
    *("apk", "bash", "class", "crx", "csh", "deb", "desktop", "efi", "jar", "jnlp", "ksh", "out", "oxt", "pet", "pkg"),
    *("pl", "pup", "py", "pyc", "pyd", "pyo", "pyw", "pyz", "pyzw", "rb", "rpm", "run", "sh", "shar", "slp", "spl"),
    *("swf", "tcsh"),
)

_LARGEST_SESSION = 32 << 20  # Above a full jar of the largest cookies.


def preferences(settings: Settings, downloads: str) -> JsonObject:
    """What we set, by dotted path. None removes a key."""
    permissions = {"geolocation": settings.geolocation, "notifications": settings.notifications}
    return {
        **{
            f"profile.default_content_setting_values.{name}": BLOCK if rule == "deny" else None
            for name, rule in permissions.items()
        },
        "profile.default_content_setting_values.automatic_downloads": ALLOW,
        # Or a download over plain http would wait to be confirmed. On an https page it would let in http scripts too.
        "profile.default_content_setting_values.mixed_script": ALLOW,
        "profile.content_settings.exceptions.mixed_script.https://*,*": {"setting": BLOCK},
        "https_first_balanced_mode_enabled": False,
        "profile.exit_type": "Normal",
        "session.restore_on_startup": None,
        "newtab_page_location_override": "about:blank",  # The usual page comes from the search engine.
        "browser.window_placement": None,
        "browser.custom_chrome_frame": False,  # Its own frame can minimise it, and there is no task bar.
        "download.default_directory": downloads,
        "download.prompt_for_download": False,
        "downloads.exempt_domain_filetype_pair_from_file_type_downloads_warnings": [
            {"file_extension": extension, "domains": ["*"]} for extension in HELD_TYPES
        ],
        "download_bubble.partial_view_enabled": False,
        "savefile.default_directory": downloads,
        "intl.accept_languages": settings.locale,
        "intl.selected_languages": settings.locale,
        "credentials_enable_service": False,
        "profile.password_manager_leak_detection": False,
        "autofill.profile_enabled": False,
        "autofill.credit_card_enabled": False,
        "translate.enabled": False,
        "signin.allowed": False,
        "signin.allowed_on_next_startup": False,
        "safebrowsing.enabled": False,
        "search.suggest_enabled": False,
        "alternate_error_pages.enabled": False,
        "browser.enable_spellchecking": False,
        "net.network_prediction_options": NEVER,
    }


def edited(stored: bytes, changes: JsonObject) -> JsonObject:
    """The stored preferences with the changes made. Whatever is broken counts as empty."""
    try:
        root = json.loads(stored)
    except (ValueError, RecursionError):
        root = None
    top: JsonObject = root if isinstance(root, dict) else {}
    for path, value in changes.items():
        *parents, name = path.split(".")
        table = top
        for parent in parents:
            if not isinstance(table.get(parent), dict):
                table[parent] = {}
            table = table[parent]
        if value is None:
            table.pop(name, None)
        else:
            table[name] = value
    return top


async def prepare(session: Session, home: Home, profile: str, settings: Settings) -> None:
    try:
        leftovers = await asyncio.to_thread(_write_files, home, profile, settings, session.clock)
    except PathError as error:
        raise UsageError(f"cannot prepare the browser's profile: {error}") from None
    if leftovers:  # The session's user does the removing, so no link can aim it at what isn't theirs.
        done = await session.run(["rm", "-rf", "--", *leftovers], timeout_s=TIDY_TIMEOUT_S, output_limit=1024)
        if done.exit_code != 0:
            raise UsageError(f"cannot prepare the browser's profile: {done.stderr.decode(errors='replace').strip()}")


def without_syncing(session: Session, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that make `fsync` do nothing, where that is safe. A new profile takes about 190 such calls."""
    if not (session.has_fresh_home and (library := find_shared_library(NO_SYNC_LIBRARY))):
        return {}
    others = {**session.env, **env}.get("LD_PRELOAD")
    return {"LD_PRELOAD": f"{others}:{library}" if others else str(library)}


def _write_files(home: Home, profile: str, settings: Settings, clock: Clock) -> list[str]:
    """Make the folders and set the preferences. Return what an earlier launch left that must be removed."""
    for folder in (UPLOADS, DOWNLOADS):
        if not home.has(folder):
            home.make_folder(folder)
    _edit(home, f"{profile}/Default/Preferences", preferences(settings, str(home.inner_path / DOWNLOADS)))
    if clock.start:
        _edit(home, f"{profile}/Local State", _real_time(clock))
    return [path for path in (cache_of(profile), *(f"{profile}/{lock}" for lock in LOCKS)) if home.has(path)]


def _real_time(clock: Clock) -> JsonObject:
    """What the browser would learn from a time server. It accepts a certificate that is valid by that time."""
    milliseconds = {"local": clock.now() * 1e3, "network": time.time() * 1e3}
    microseconds = {"ticks": time.monotonic() * 1e6, "uncertainty": 1e6}
    return {"network_time.network_time_mapping": milliseconds | microseconds}


def _edit(home: Home, path: str, changes: JsonObject) -> None:
    _write(home, path, json.dumps(edited(_read(home, path, LARGEST_PREFERENCES), changes)).encode())


def save_session(home: Home, profile: str, session: SavedSession) -> None:
    _write(home, f"{profile}/{SAVED_SESSION}", json.dumps(session.to_wire()).encode())


def take_session(home: Home, profile: str) -> SavedSession | None:
    """Only one launch gets it. The session's programs can write the file, so it may hold anything."""
    if not (stored := _read(home, path := f"{profile}/{SAVED_SESSION}", _LARGEST_SESSION)):
        return None
    _write(home, path, b"")
    try:
        saved = json.loads(stored)
    except (ValueError, RecursionError):
        saved = None
    if fault_of(SCHEMAS["SavedSession"], saved):
        log.warning("the browser starts at its start pages, since its %s is damaged", SAVED_SESSION)
        return None
    return SavedSession.from_wire(saved)


def _read(home: Home, path: str, limit: int) -> bytes:
    if file := home.open(path):
        with file:
            return file.read(limit)
    return b""


def _write(home: Home, path: str, content: bytes) -> None:
    with home.staging() as staging:
        with staging.open(path) as draft:
            draft.write(content)
        staging.commit()
