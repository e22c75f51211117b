"""`deskspec video join`, on folders in every state, judged by a decoder and by Chromium."""

import hashlib
import json
import os
import shutil
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
import pytest

from deskspec.contract import UsageError
from deskspec.recording import join_recording
from tests.support.command import deskspec
from tests.support.waiting import eventually
from tests.support.witnesses.apps import CHROMIUM_FLAGS, START_TIMEOUT_S
from tests.support.x11 import fresh_session

RED, GREEN, BLUE, BLACK = (220, 30, 30), (30, 220, 30), (30, 30, 220), (0, 0, 0)
FPS = 10
EPOCH = datetime(2026, 1, 2, tzinfo=UTC)
FRAGMENTED = {"movflags": "empty_moov+frag_every_frame+skip_trailer"}


def write_segment(path, colour, size=(320, 240), codec_options=None):
    """One second of a colour, under a top edge of noise that gives each frame some bytes."""
    options = FRAGMENTED if ".open" in path.suffixes else {"movflags": "+faststart"}
    noise = np.random.default_rng(1)
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream("libx264", FPS, codec_options or {"preset": "ultrafast", "tune": "zerolatency"})
        stream.width, stream.height = size
        for _ in range(FPS):
            picture = np.full((size[1], size[0], 3), colour, np.uint8)
            picture[:16] = noise.integers(0, 256, (16, size[0], 3))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode(None))


def make_recording(folder, sizes=((320, 240),) * 3, codec_options=None):
    """Red from 0 s, green from 1 s and, after a pause of the source, blue from 5 s to 6 s."""
    folder.mkdir(parents=True)
    segments = []
    for index, (colour, start_s, size) in enumerate(zip((RED, GREEN, BLUE), (0, 1, 5), sizes, strict=True)):
        path = folder / f"{index:04}.mp4"
        write_segment(path, colour, size, codec_options)
        first, last = (
            (EPOCH + timedelta(seconds=s)).isoformat(timespec="milliseconds") for s in (start_s, start_s + 0.9)
        )
        segments.append(
            {
                "index": index,
                "path": f"{folder.name}/{path.name}",
                "started_at": first.replace("+00:00", "Z"),
                "ended_at": last.replace("+00:00", "Z"),
                "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
                "uploaded": False,
            }
        )
    manifest = {"version": 1, "recording_id": "rec-0123456789ab", "ended_by": "end", "segments": segments}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def cut(path, share):
    os.truncate(path, int(path.stat().st_size * share))


def nearest(colour):
    found = min((RED, GREEN, BLUE, BLACK), key=lambda known: np.abs(np.subtract(known, colour)).max())
    assert np.abs(np.subtract(found, colour)).max() < 45, colour
    return found


def pictures(path):
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def story(path):
    """When each colour first shows in the centre."""
    firsts = {}
    for time, picture in pictures(path):
        firsts.setdefault(nearest(picture[picture.shape[0] // 2, picture.shape[1] // 2]), round(time, 2))
    return firsts


def packets(*paths):
    found = []
    for path in paths:
        with av.open(path) as container:
            found += [bytes(packet) for packet in container.demux(video=0) if packet.size]
    return found


@pytest.fixture
def folder(tmp_path):
    return make_recording(tmp_path / "recordings/rec-0123456789ab")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "video.mp4"


def test_the_command_copies_frames_and_keeps_real_time(folder, out):
    out.write_text("an older video")
    done = deskspec("video", "join", folder, "--out", out)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == f"{out}: 6.0 s, 320x240, from 3 segments, not re-encoded\n"
    assert packets(out) == packets(*sorted(folder.glob("*.mp4")))
    assert story(out) == {RED: 0, GREEN: 1, BLUE: 5}


def test_the_command_warns_and_refuses_in_a_line(folder, out):
    (folder / "0001.mp4").unlink()
    done = deskspec("video", "join", folder, "--out", out)
    assert (done.returncode, done.stderr) == (0, "deskspec: warning: 0001.mp4 is missing\n")
    assert story(out) == {RED: 0, BLUE: 5}
    done = deskspec("video", "join", folder, "--out", out.parent / "absent/video.mp4")
    assert done.returncode == 2
    assert done.stderr == f"deskspec: can't write {out.parent}/absent/video.mp4: No such file or directory\n"


def test_other_sizes_are_fitted_without_distortion(tmp_path, out):
    joined = join_recording(make_recording(tmp_path / "rec", [(160, 120), (320, 240), (100, 200)]), out)
    assert (joined.reencoded, joined.width, joined.height, joined.seconds) == (True, 320, 240, 6)
    assert story(out) == {RED: 0, GREEN: 1, BLUE: 5}
    first, last = pictures(out)[0][1], pictures(out)[-1][1]
    assert nearest(first[230, 5]) == RED
    assert [nearest(last[230, x]) for x in (90, 110, 210, 230)] == [BLACK, BLUE, BLUE, BLACK]


def test_a_native_recorders_reordered_frames_are_copied_or_encoded(tmp_path, out):
    folder = make_recording(tmp_path / "rec", codec_options={"preset": "fast", "x264-params": "b-adapt=0"})
    assert not join_recording(folder, out).reencoded
    assert (story(out), len(pictures(out))) == ({RED: 0, GREEN: 1, BLUE: 5}, 30)
    write_segment(folder / "0001.mp4", GREEN)
    joined = join_recording(folder, out)
    assert (joined.reencoded, joined.problems) == (
        True,
        ["0001.mp4 plays, but is not the file that the manifest lists"],
    )
    assert (story(out), len(pictures(out))) == ({RED: 0, GREEN: 1, BLUE: 5}, 30)


@pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.55, 0.9, 0.999])
def test_a_torn_open_segment_gives_its_whole_frames(folder, out, share):
    torn = folder / "0003.open.mp4"
    write_segment(torn, BLACK)
    whole = packets(torn)
    cut(torn, share)
    kept = [packet for packet in whole if packet in torn.read_bytes()]
    write_segment(folder / "0002.open.mp4", BLACK)  # Its closed twin counts.
    joined = join_recording(folder, out)
    assert packets(out)[30:] == kept
    assert story(out) == {RED: 0, GREEN: 1, BLUE: 5, **({BLACK: 6} if kept else {})}
    assert all(problem.startswith("0003.open.mp4 was cut short") for problem in joined.problems)


@pytest.mark.parametrize(
    ("invalidate", "problem"),
    [
        (lambda path: path.unlink(), "manifest.json is missing"),
        (lambda path: cut(path, 0.5), "manifest.json is unreadable"),
        (lambda path: path.write_text("7"), "manifest.json is unreadable"),
        (lambda path: path.write_text("[" * 100_000), "manifest.json is unreadable"),
        (lambda path: path.write_text(path.read_text().replace("2026-01", "2026-13")), "manifest.json is unreadable"),
        (
            lambda path: path.write_text(path.read_text().replace("2026", "1970", 1)),
            "manifest.json is wrong about the times",
        ),
        (lambda path: edit_manifest(path.parent, lambda manifest: manifest["segments"].pop()), None),
    ],
)
def test_segments_that_no_manifest_times_follow_each_other(folder, out, invalidate, problem):
    invalidate(folder / "manifest.json")
    joined = join_recording(folder, out)
    assert [line.partition(",")[0] for line in joined.problems] == ([problem] if problem else [])
    assert story(out) == {RED: 0, GREEN: 1, BLUE: 2}


def test_a_copy_from_a_store_may_have_a_sparse_manifest(folder, out):
    def thin_out(manifest):
        del manifest["version"]
        manifest["segments"][0] = {"index": 0, "path": "elsewhere/0000.mp4", "uploaded": True}

    edit_manifest(folder, thin_out)
    assert join_recording(folder.parent, out).problems == []
    assert story(out) == {RED: 0, GREEN: 1, BLUE: 5}


def blank_out_the_middle(path):
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] + bytes(len(data) // 4) + data[len(data) // 2 + len(data) // 4 :])


@pytest.mark.parametrize(
    ("invalidate", "outcome", "green"),
    [
        (lambda path: cut(path, 0.6), "its first 0.", {GREEN: 1}),
        (blank_out_the_middle, "its first 0.", {GREEN: 1}),
        (lambda path: path.write_text("ffconcat version 1.0\nfile 0000.mp4\n"), "none of it", {}),
    ],
)
def test_a_damaged_segment_is_named_and_the_rest_keeps_its_time(folder, out, invalidate, outcome, green):
    invalidate(folder / "0001.mp4")
    [problem] = join_recording(folder, out).problems
    assert problem.startswith(f"0001.mp4 is damaged: {outcome}")
    assert story(out) == {RED: 0, **green, BLUE: 5}


def test_a_home_stands_for_its_one_recording_and_a_late_start_is_named(folder, out, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (shutil.copytree(folder, home / ".agentenv-recordings/rec-1") / "0000.mp4").unlink()
    missing, late = join_recording(home, out).problems
    assert (missing, late.startswith("the video starts")) == ("0000.mp4 is missing", True)


def test_a_refusal_changes_no_file(folder, out, tmp_path):
    other = make_recording(folder.with_name("rec-ba9876543210"))
    edit_manifest(other, lambda manifest: manifest.update(version=2))
    uploaded = make_recording(tmp_path / "uploaded")
    edit_manifest(uploaded, lambda manifest: manifest["segments"][0].update(uploaded=True))
    for segment in uploaded.glob("*.mp4"):
        segment.unlink()
    for name in ("empty", "junk"):
        (tmp_path / name).mkdir()
    (tmp_path / "junk/0000.mp4").write_text("not a video")
    (tmp_path / "link.mp4").symlink_to(folder / "0001.mp4")
    out.write_text("an older video")

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    for source, target, message in [
        (tmp_path / "absent", out, "can't read the folder .*No such file"),
        (folder / "0000.mp4", out, "can't read the folder .*Not a directory"),
        (tmp_path / "empty", out, "has no segments such as 0000.mp4"),
        (tmp_path / "junk", out, "can be played: .*0000.mp4 is damaged"),
        (uploaded, out, "they were uploaded"),
        (other, out, "has version 2"),
        (folder.parent, out, f"holds 2 recordings. Choose one(?=.*{folder})(?=.*{other})"),
        (folder, folder / "0001.mp4", "a name that the recording itself uses"),
        (folder, other / "manifest.json", "a name that the recording itself uses"),
        (folder, tmp_path / "link.mp4", "a name that the recording itself uses"),
        (folder, tmp_path / "empty", "not a regular file"),
        (folder, out / "video.mp4", "can't write .*Not a directory"),
    ]:
        with pytest.raises(UsageError, match=message):
            join_recording(source, target)
        assert files() == before


async def play_in_chromium(site, plan):
    """What player.html reports of the videos in `site`."""
    (site / "plan.json").write_text(json.dumps(plan))
    shutil.copy(Path(__file__).with_name("player.html"), site / "index.html")
    reports = []

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            reports.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            async with fresh_session() as session:
                url = f"http://127.0.0.1:{server.server_port}/"
                child = await session.spawn(
                    ["chromium", "--headless", "--remote-debugging-port=0", *CHROMIUM_FLAGS, url]
                )
                await eventually(lambda: reports or child.returncode is not None, START_TIMEOUT_S)
                await child.stop(grace_s=0)
        finally:
            server.shutdown()
    return reports[0]


async def test_chromium_plays_and_seeks_a_joined_video(folder, tmp_path):
    write_segment(folder / "0003.open.mp4", BLACK)
    cut(folder / "0003.open.mp4", 0.7)
    copied = join_recording(folder, tmp_path / "copied.mp4")
    join_recording(make_recording(tmp_path / "mixed", [(160, 120), (320, 240), (100, 200)]), tmp_path / "fitted.mp4")
    times = [5.5, 0.5, 3.5, 1.5]
    report = await play_in_chromium(tmp_path, {"copied.mp4": times, "fitted.mp4": times})
    assert "error" not in report
    assert 6 < copied.seconds < 7
    for name, seconds in (("copied.mp4", copied.seconds), ("fitted.mp4", 6)):
        assert report[name]["seconds"] == pytest.approx(seconds, abs=0.01)
        assert report[name]["size"] == [320, 240]
        assert [nearest(colour) for colour in report[name]["colours"]] == [BLUE, RED, GREEN, GREEN]
