"""What a desktop needs from the machine, and whether it is there."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from deskspec.browser.executable import find_browser
from deskspec.browser.profile import NO_SYNC_LIBRARY
from deskspec.contract import UsageError
from deskspec.process import faketime, file_times
from deskspec.process.libraries import find_shared_library
from deskspec.process.session import SYSTEM_PATH
from deskspec.x11.programs import BUS_PACKAGE, BUS_PROGRAM, REQUIRED_PROGRAMS

_DATA_FOLDERS = (Path("/usr/share"), Path("/usr/local/share"))


@dataclass(frozen=True)
class Finding:
    """One program or font that a desktop needs, and where it is."""

    name: str
    package: str
    """The Debian and Ubuntu package that has it."""
    location: Path | None
    """None if it is missing."""
    loss: str | None = None
    """What a desktop loses without it, if it can start without it."""

    @property
    def is_required(self) -> bool:
        return self.loss is None


def survey(search_path: str = SYSTEM_PATH, data_folders: Sequence[Path] = _DATA_FOLDERS) -> list[Finding]:
    """Look where a session will: on the system's PATH, not on the caller's. Nothing is run."""

    def program(name: str) -> Path | None:
        found = shutil.which(name, path=search_path)
        return Path(found) if found else None

    def data(pattern: str) -> Path | None:
        return next((path for folder in data_folders for path in folder.glob(pattern)), None)

    def browser() -> Path | None:
        try:
            return Path(find_browser(search_path=search_path))
        except UsageError:
            return None

    prefixes = [folder.parent for folder in data_folders]
    clock_library, no_sync_library = faketime.find_library(prefixes), find_shared_library(NO_SYNC_LIBRARY, prefixes)
    return [
        *(Finding(name, package, program(name)) for name, package in REQUIRED_PROGRAMS.items()),
        # Xvfb compiles its keymap with these two, and exits if it can't.
        Finding("xkbcomp", "x11-xkb-utils", program("xkbcomp")),
        Finding("keyboard layouts", "xkb-data", data("X11/xkb/symbols/us")),
        Finding(BUS_PROGRAM, BUS_PACKAGE, program(BUS_PROGRAM), "there is no session bus, so apps can't save settings"),
        Finding("AT-SPI", "at-spi2-core", data("dbus-1/services/org.a11y.Bus.service"), "native apps list no elements"),
        Finding("DejaVu fonts", "fonts-dejavu-core", data("fonts/**/DejaVuSansMono.ttf"), "text is harder to read"),
        Finding("CJK font", "fonts-wqy-microhei", data("fonts/**/wqy-microhei.ttc"), "CJK text may show as boxes"),
        Finding(
            "Noto fonts",
            "fonts-noto-core",
            data("fonts/**/NotoSansDevanagari*.ttf") and data("fonts/**/NotoSansThai*.ttf"),
            "Indic, Thai and many other scripts may show as boxes",
        ),
        Finding("emoji font", "fonts-noto-color-emoji", data("fonts/**/NotoColorEmoji.ttf"), "emoji may show as boxes"),
        Finding("Chromium or Chrome", "chromium", browser(), "there is no browser. A snap doesn't count"),
        Finding("libeatmydata", "libeatmydata1", no_sync_library, "the browser starts more slowly"),
        Finding("libfaketime", faketime.PACKAGE, clock_library, "--clock can't be used"),
        Finding("time zones", "tzdata", data("zoneinfo/Europe/Berlin"), "--time-zone takes only UTC"),
        Finding("tcc", file_times.COMPILER, program(file_times.COMPILER), "--clock can't be used"),
        Finding("gio", "libglib2.0-bin", program("gio"), "`xdg-open` opens nothing"),
        Finding("MIME types", "shared-mime-info", data("mime/mime.cache"), "`xdg-open` can't tell files apart"),
        Finding("bwrap", "bubblewrap", program("bwrap"), "the sandbox has only Landlock, which keeps less out"),
    ]
