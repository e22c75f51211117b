"""Screenshots, crops and the display."""

from PIL import ImageChops

from deskspec.conformance.behaviour.expecting import same
from deskspec.conformance.behaviour.pictures import colour_at, frame_arguments, picture_of
from deskspec.conformance.behaviour.window import Window
from deskspec.conformance.check import Check, NotApplicable, expect
from deskspec.conformance.subject import Subject
from deskspec.generated import computer, computer_display

_NORM_SCALE = 1000


def has_the_size_of_the_display(subject: Subject) -> str:
    frame = subject.client.computer.screenshot()
    size, display = (frame.width, frame.height), frame.display
    same("the image's size, by its frame", picture_of(frame).size, size)
    scaled = round(display.width * display.scale), round(display.height * display.scale)
    same("the frame's size, by its display and scale", size, scaled)
    return f"{frame.width}x{frame.height}"


def crops_exactly(subject: Subject) -> None:
    frame = subject.client.computer.screenshot()
    # Nearly all of it, so that whatever the screen shows can betray a shift.
    box = (3, 2, frame.width - 4, frame.height - 5)
    expected = picture_of(frame).crop(box)
    crop = subject.client.computer.screenshot(region=box, **frame_arguments(frame))
    same(f"the frame size of the crop {box}", (crop.width, crop.height), expected.size)
    same(f"the image size of the crop {box}", (seen := picture_of(crop)).size, expected.size)
    same("the crop's `parent_frame_id`", crop.parent_frame_id, frame.frame_id)
    differing = ImageChops.difference(seen, expected).getbbox()
    expect(not differing, f"the crop {box}: expected its parent's pixels, saw others within {differing}")
    if expected.getcolors(1):
        subject.note("the screen is of one colour, so a crop's offset shows only at level full")


def gives_jpeg(subject: Subject) -> None:
    frame = subject.client.computer.screenshot(format="jpeg", quality=60)
    same("the JPEG's size", picture_of(frame).size, (frame.width, frame.height))
    same("the image's type", frame.image and frame.image.mime_type, "image/jpeg")
    same("the image's first bytes", frame.image and frame.image.data[:3], b"\xff\xd8\xff")


def display_agrees(subject: Subject) -> None:
    told, shown = subject.client.computer_display.get(), subject.client.computer.screenshot().display
    same("the display, by a frame's", (told.width, told.height, told.scale), (shown.width, shown.height, shown.scale))


def display_sets(subject: Subject) -> None:
    if not subject.params(computer_display.URI).get("modes"):
        raise NotApplicable("the display has a fixed size")
    was = subject.client.computer_display.get()
    modes = [tuple(mode) for mode in was.modes]
    expect((was.width, was.height) in modes, f"`modes`: expected the present {was.width}x{was.height}, saw {modes}")
    now = subject.client.computer_display.set(width=was.width, height=was.height)
    same("the display after setting its present size", now.to_wire(), was.to_wire())


def shows_exact_pixels(subject: Subject) -> None:
    window = Window(subject)
    picture, expected = picture_of(window.frame), {(x, y): colour for x, y, colour in window.blank.markers}
    seen = {place: colour_at(picture, *place) for place in expected}
    if seen != expected:
        window.require_unobstructed()  # A marker that another window hides says nothing about captures.
    same("the markers' colours", seen, expected)


def crops_in_norm_space(subject: Subject) -> None:
    window = Window(subject)
    frame, whole = window.frame, picture_of(window.frame)
    for x, y, _ in window.blank.markers:
        edges = ((x + 0.5) / frame.width, (y + 0.5) / frame.height, (x + 7.5) / frame.width, (y + 7.5) / frame.height)
        region = [min(edge, 1) * _NORM_SCALE for edge in edges]
        crop = subject.client.computer.screenshot(
            region=region, frame_id=frame.frame_id, space="norm", norm_scale=_NORM_SCALE
        )
        what = f"a norm region that starts in the middle of pixel {x, y}"
        same(f"the size of {what}", (crop.width, crop.height), (min(8, frame.width - x), min(8, frame.height - y)))
        same(f"the first pixel of {what}", colour_at(picture_of(crop), 0, 0), colour_at(whole, x, y))


_COMPUTER = (computer.URI,)
_DISPLAY = (computer_display.URI,)

CHECKS = (
    Check(
        "screen.size",
        "Image, frame and display agree in size",
        has_the_size_of_the_display,
        "basic",
        _COMPUTER,
        _COMPUTER,
    ),
    Check("screen.crop", "A crop has its parent's exact pixels", crops_exactly, "basic", _COMPUTER, _COMPUTER),
    Check("screen.jpeg", "A screenshot comes as JPEG on request", gives_jpeg, "basic", _COMPUTER, _COMPUTER),
    Check("display.get", "The display agrees with frames", display_agrees, "basic", _DISPLAY, _COMPUTER + _DISPLAY),
    Check("display.set", "The display can be set to its present size", display_sets, "basic", _DISPLAY, _DISPLAY),
    Check("screen.pixels", "Single pixels have their exact colours", shows_exact_pixels, "full", _COMPUTER, _COMPUTER),
    Check("screen.norm", "A norm region begins on the right pixel", crops_in_norm_space, "full", _COMPUTER, _COMPUTER),
)
