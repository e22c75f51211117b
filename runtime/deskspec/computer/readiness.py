"""The ready checks. Tools are refused until they have passed once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager

from deskspec.computer.screen import Screen, describe
from deskspec.contract import CodedError
from deskspec.generated.computer_ready import CHECK_TIMEOUT_S, Check
from deskspec.generated.core import DeviceUnavailableError

logger = logging.getLogger(__name__)

CheckSource = Callable[[], Awaitable[Sequence[Check]]]


class Readiness:
    """Runs the checks of the screen, the driver and the apps. `screen` gives that of the latest boot."""

    def __init__(self, screen: Callable[[], Screen], driver_checks: CheckSource) -> None:
        self._screen, self._driver_checks = screen, driver_checks
        self.absence: str | None = None
        """Why there is nothing to check, during a reset or after a failed one."""
        self._app_checks: dict[str, CheckSource] = {}
        self._passed_once = False

    @contextmanager
    def checking_app(self, name: str, source: CheckSource) -> Iterator[None]:
        """Run an app's checks too. If `source` raises or stalls, that is one failed check."""
        self._app_checks[name] = source
        try:
            yield
        finally:
            del self._app_checks[name]

    async def check(self, *, with_apps: bool = True) -> list[Check]:
        if self.absence:
            return [Check(name="reset", ok=False, detail=self.absence)]
        checks = await _run("display", self._check_display)
        if checks[0].ok:
            checks += await _run("capture", self._check_capture)
        else:
            checks.append(Check(name="capture", ok=False, detail="not tried without a display"))
        checks += await _run("driver", self._driver_checks)
        for name, source in list(self._app_checks.items()) if with_apps else ():
            checks += await _run(f"app {name}", source)
        self._passed_once |= with_apps and all(check.ok for check in checks)
        return checks

    async def problems(self) -> str:
        """The checks that fail, in one line. Empty if none does."""
        return "; ".join(f"{check.name}: {check.detail}" for check in await self.check() if not check.ok)

    async def require(self) -> None:
        """Refuse unless the checks pass, or have ever passed."""
        if not self._passed_once and (problems := await self.problems()):
            raise DeviceUnavailableError(f"the computer is not ready ({problems})", hint="try again shortly")

    async def _check_display(self) -> list[Check]:
        return [Check(name="display", ok=True, detail=describe(await self._screen().display()))]

    async def _check_capture(self) -> list[Check]:
        capture, _ = await self._screen().with_display(await self._screen().grab())
        return [Check(name="capture", ok=True, detail=f"{capture.pixels.width}x{capture.pixels.height} pixels")]


async def _run(name: str, source: CheckSource) -> list[Check]:
    try:
        async with asyncio.timeout(CHECK_TIMEOUT_S):
            return list(await source())
    except CodedError as error:
        detail = error.message
    except TimeoutError:
        detail = f"no answer within {CHECK_TIMEOUT_S} s"
    except Exception as error:
        logger.exception("the ready check %r crashed", name)
        detail = f"the check crashed with {type(error).__name__}"
    return [Check(name=name, ok=False, detail=detail)]
