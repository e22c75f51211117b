"""The CPU that recording costs, beside `ffmpeg -f x11grab` with the same settings."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from bench.kiosk import Kiosk, open_kiosk
from bench.report import BenchError, Options, Report, size_name
from deskspec.desktop import DesktopClient
from deskspec.generated.launch import ServerInfo

_FPS = 10
_WARM_UP_S, _MEASURED_S = 1.5, 7
_ENCODER = (
    *("-c:v", "libx264", "-pix_fmt", "yuv420p", "-preset", "ultrafast", "-tune", "zerolatency"),
    *("-qp", "28", "-g", str(2 * _FPS), "-threads", "1", "-movflags", "+faststart"),
)
_MOVED_LEVELS = 8  # The mean difference between two pictures, of 255. Scrolled text is far above it, and noise below.


@dataclass(frozen=True)
class _RunningRecorder:
    """A recorder's process. `finish` completes the video, and leaves the process there to be asked for its CPU time."""

    pid: int
    finish: Callable[[], Sequence[Path]]


@dataclass(frozen=True)
class _Cost:
    """The processor time of one recording, and its files."""

    cpu_percent: float
    x_server_percent: float
    videos: Sequence[Path]


_Recorder = Callable[[Kiosk, Path], AbstractContextManager[_RunningRecorder]]


async def measure(options: Options) -> Report:
    if not shutil.which("ffmpeg"):
        raise BenchError("ffmpeg is missing: install the packages in scripts/requirements/apt-bench.txt")
    size = options.sizes[-1]
    report = Report(f"At {size_name(size)} and {_FPS} fps, in % of one core. Pairs are deskspec's / ffmpeg's.")
    async with open_kiosk(size) as kiosk:
        for screen in ("still", "scrolling"):
            theirs, ours = await _cost(kiosk, _ffmpeg, screen), await _cost(kiosk, _deskspec, screen)
            ratio = ours.cpu_percent / theirs.cpu_percent
            report.rows.append(
                {
                    "Screen": screen.capitalize(),
                    "deskspec": f"{ours.cpu_percent:.1f}",
                    "ffmpeg": f"{theirs.cpu_percent:.1f}",
                    "Ours / ffmpeg's": f"{ratio:.2f}",
                    "X server": f"{ours.x_server_percent:.1f} / {theirs.x_server_percent:.1f}",
                }
            )
    return report


async def _cost(kiosk: Kiosk, recorder: _Recorder, screen: str) -> _Cost:
    is_scrolling = screen == "scrolling"
    with tempfile.TemporaryDirectory(prefix="deskspec-bench-") as folder:
        async with asyncio.TaskGroup() as group:
            scrolling = group.create_task(kiosk.keep_scrolling()) if is_scrolling else None
            cost = await asyncio.to_thread(_record, kiosk, recorder, Path(folder))
            if scrolling:
                scrolling.cancel()
        seconds, moved = await asyncio.to_thread(_watch, cost.videos)
    if seconds < _MEASURED_S or not (moved > seconds * _FPS / 2 if is_scrolling else moved == 0):
        raise BenchError(f"the video of a {screen} screen lasts {seconds:.1f} s, and {moved} of its frames moved")
    return cost


def _record(kiosk: Kiosk, recorder: _Recorder, folder: Path) -> _Cost:
    with recorder(kiosk, folder) as running:
        time.sleep(_WARM_UP_S)
        pids = (running.pid, kiosk.x_server_pid)
        before = [_cpu_seconds(pid) for pid in pids]
        time.sleep(_MEASURED_S)
        videos = running.finish()
        own, x_server = (100 * (_cpu_seconds(pid) - was) / _MEASURED_S for pid, was in zip(pids, before, strict=True))
    return _Cost(own, x_server, videos)


def _cpu_seconds(pid: int) -> float:
    """User and system time, of all threads."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _watch(videos: Sequence[Path]) -> tuple[float, int]:
    """The videos' seconds, and how many of their frames differ from the one before."""
    seconds, thumbnails = 0.0, []
    for video in videos:
        with av.open(video) as container:
            seconds += (container.duration or 0) / av.time_base
            thumbnails += [
                frame.to_ndarray()[: frame.height : 8, ::8].astype(np.int16) for frame in container.decode(video=0)
            ]
    differences = np.abs(np.diff(thumbnails, axis=0)).mean(axis=(1, 2))
    return seconds, int((differences > _MOVED_LEVELS).sum())


@contextmanager
def _ffmpeg(kiosk: Kiosk, folder: Path) -> Iterator[_RunningRecorder]:
    video = folder / "video.mp4"
    source = ("-f", "x11grab", "-draw_mouse", "1", "-framerate", str(_FPS), "-i", kiosk.address.name)
    with _running(kiosk, ["ffmpeg", "-nostdin", "-loglevel", "error", *source, *_ENCODER, str(video)]) as process:

        def finish() -> list[Path]:
            process.terminate()
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            return [video]

        yield _RunningRecorder(process.pid, finish)


@contextmanager
def _deskspec(kiosk: Kiosk, folder: Path) -> Iterator[_RunningRecorder]:
    folder.chmod(0o755)  # The session's user must reach its home.
    options = ("--json", "--port", "0", "--display", kiosk.address.name, "--home", str(folder / "home"))
    with _running(kiosk, [sys.executable, "-m", "deskspec.cli", "up", *options]) as process:
        assert process.stdout
        if not (announcement := process.stdout.readline()):
            raise BenchError("deskspec did not start")
        with DesktopClient(ServerInfo.from_wire(json.loads(announcement))) as client:
            started = client.computer_recording.start(request_id="bench", fps=_FPS, cursor=True)

            def finish() -> list[Path]:
                manifest = client.computer_recording.end(recording_id=started.recording_id)
                return [folder / "home/.agentenv-recordings" / segment.path for segment in manifest.segments]

            yield _RunningRecorder(process.pid, finish)


@contextmanager
def _running(kiosk: Kiosk, argv: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    env = {"PATH": os.environ["PATH"], "XAUTHORITY": str(kiosk.address.authority)}
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()
