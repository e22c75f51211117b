"""A driver of your own: a sheet of paper in memory.

    deskspec up --driver examples.canvas:Canvas

A click makes a dot and puts the pen there, a drag draws a line, and typing writes at the pen. The right button erases,
Control+z undoes, and the wheel rolls the sheet. Frames, coordinates, validation and the queue are deskspec's job.
"""

from collections import deque
from collections.abc import Sequence

from PIL import Image, ImageChops, ImageDraw, ImageFont

from deskspec.computer import Driver, KeyTiming, Point
from deskspec.generated.computer import Button, Direction, Display, Params
from deskspec.generated.core import UnsupportedError
from deskspec.imaging import Pixels

WIDTH, HEIGHT = 800, 600
PEN_RADIUS = 4
LINE_HEIGHT = 24
UNDO_STEPS = 20
INKS = {"left": "black", "right": "white"}
NOTCH = {"up": (0, LINE_HEIGHT), "down": (0, -LINE_HEIGHT), "left": (LINE_HEIGHT, 0), "right": (-LINE_HEIGHT, 0)}


class Canvas(Driver):
    # What is not declared here is refused before it reaches the driver.
    features = Params(buttons=["left", "right"], keys=["Control", "z"], max_drag_points=100, max_text_length=200)

    def __init__(self) -> None:
        self._sheet = Image.new("RGB", (WIDTH, HEIGHT), "white")
        self._earlier: deque[Image.Image] = deque(maxlen=UNDO_STEPS)
        self._font = ImageFont.load_default(size=18)
        self._pen = Point(10, 10)

    async def display(self) -> Display:
        return Display(width=WIDTH, height=HEIGHT, scale=1)

    async def capture(self) -> Pixels:
        return Pixels.from_image(self._sheet)

    async def click(self, point: Point, button: Button, count: int, modifiers: Sequence[str]) -> None:
        self._edit().circle(point, PEN_RADIUS, fill=INKS[button])
        self._pen = point

    async def drag(self, path: Sequence[Point], button: Button, duration_ms: int, modifiers: Sequence[str]) -> None:
        self._edit().line(path, fill=INKS[button], width=2 * PEN_RADIUS, joint="curve")
        self._pen = path[-1]

    async def scroll(self, point: Point, direction: Direction, amount: int, modifiers: Sequence[str]) -> None:
        across, down = NOTCH[direction]
        self._earlier.append(self._sheet)
        self._sheet = ImageChops.offset(self._sheet, across * amount, down * amount)

    async def type_text(self, text: str, timing: KeyTiming) -> None:
        # Refuse first: a success that did something else is worse than an error.
        if not text.isascii():
            raise UnsupportedError("text: this canvas can only write ASCII")
        draw = self._edit()
        x, y = self._pen
        for index, line in enumerate(text.expandtabs().split("\n")):
            top = y + index * LINE_HEIGHT
            draw.text((x, top), line, fill="black", font=self._font)
            self._pen = Point(x + round(draw.textlength(line, self._font)), top)

    async def press(self, keys: Sequence[str], timing: KeyTiming) -> None:
        if list(keys) != ["Control", "z"]:
            raise UnsupportedError("keys: this canvas has one shortcut", hint='press ["Control", "z"] to undo')
        if self._earlier:
            self._sheet = self._earlier.pop()

    def _edit(self) -> ImageDraw.ImageDraw:
        self._earlier.append(self._sheet.copy())
        return ImageDraw.Draw(self._sheet)
