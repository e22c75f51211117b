"""The suggestions of an input's `datalist`. No screenshot has the browser's window for them, so we draw them."""

from collections.abc import Sequence
from dataclasses import dataclass

from deskspec.computer import Point
from deskspec.headless.dialogs import quoted
from deskspec.headless.focus import Element

ROW_HEIGHT = 28
_MAX_ROWS, _MIN_WIDTH = 10, 200
# Dates, times and colours have their suggestions in their pickers.
_MATCHING = """function () {
  const isText = ["text", "search", "url", "tel", "email", "number"].includes(this.type);
  if (!this.list || this.readOnly || !isText) return [];
  const typed = this.value.toLowerCase();
  return [...this.list.options]
    .filter(each => each.value && !each.disabled && `${each.value}\\n${each.label}`.toLowerCase().includes(typed))
    .slice(0, 512).map(each => [each.value, each.label]);
}"""


@dataclass
class Suggestions:
    """An open list. `options` are values with their labels, and `first` is the index of the top row."""

    tab: str
    options: Sequence[tuple[str, str]]
    left: int
    top: int
    width: int
    row_count: int
    first: int = 0
    marked: int | None = None

    @classmethod
    async def of(cls, control: Element, screen: tuple[int, int]) -> "Suggestions | None":
        if not (options := await control.run(_MATCHING)):
            return None
        left, top, right, bottom = map(round, await control.box())
        rows = min(len(options), _MAX_ROWS, max(1, max(top, screen[1] - bottom) // ROW_HEIGHT))
        width, height = min(max(right - left, _MIN_WIDTH), screen[0]), rows * ROW_HEIGHT
        top = bottom if bottom + height <= screen[1] else max(0, top - height)
        return cls(control.page.tab, options, max(0, min(left, screen[0] - width)), top, width, rows)

    @property
    def rows(self) -> list[str]:
        shown = self.options[self.first : self.first + self.row_count]
        return [value if label in ("", value) else f"{value} ({label})" for value, label in shown]

    def describe(self) -> str:
        more = len(self.options) - self.row_count
        rest = f", and {more} more to scroll to" if more else ""
        return f"A list of suggestions is open: {', '.join(quoted(row[:80]) for row in self.rows)}{rest}."

    def index_at(self, point: Point) -> int | None:
        row = (point.y - self.top) // ROW_HEIGHT
        return self.first + row if 0 <= point.x - self.left < self.width and 0 <= row < self.row_count else None

    def scroll(self, rows: int) -> None:
        self.first = max(0, min(self.first + rows, len(self.options) - self.row_count))

    def step(self, by: int) -> None:
        self.marked = (min(by, 0) if self.marked is None else self.marked + by) % len(self.options)
        self.first = max(min(self.first, self.marked), self.marked - self.row_count + 1)

    async def pick(self, control: Element, index: int) -> None:
        await control.run("function () { this.select() }")
        await control.page.call("Input.insertText", {"text": self.options[index][0]})
