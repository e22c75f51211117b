"""The chart of docs/operating/performance.md, as an SVG with a background of its own, so that it reads on any page."""

from collections.abc import Iterator, Sequence
from html import escape

from bench.report import Comparison

_MARGIN, _LABELS, _PANEL, _BAR = 28, 196, 340, 200
_HEADER, _ROW, _GROUP_GAP = 136, 34, 12
_LEGEND = (("ours", "deskspec", 0), ("ref", "reference", 100), ("floor", "floor: the client and the bytes alone", 200))
_STYLE = """
text { font: 13px -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.card { fill: #ffffff; stroke: #d1d9e0 } .rule { stroke: #e6eaef }
.title { font-size: 19px } .title, .strong, .ratio { font-weight: 600 }
.muted, .small.muted { fill: #59636e } .small { font-size: 11px } .end, .ratio { text-anchor: end }
.ours { fill: #3b8eea } .floor { fill: #0b3d91 } .ref { fill: #c3cbd5 } .ratio { font-size: 15px; fill: #0b5cc4 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .card { fill: #0d1117; stroke: #3d444d } .rule { stroke: #262c36 }
  .muted, .small.muted { fill: #9ba3ad }
  .ours { fill: #388bfd } .floor { fill: #b6dcff } .ref { fill: #454d58 } .ratio { fill: #79c0ff }
}
"""


def draw(comparisons: Sequence[Comparison]) -> str:
    """A panel for each size, and in it a pair of bars for each call and page."""
    sizes = list(dict.fromkeys(each.size for each in comparisons))
    calls = list(dict.fromkeys(each.call for each in comparisons))
    pages = list(dict.fromkeys(each.page for each in comparisons))
    group = len(pages) * _ROW + _GROUP_GAP
    width, height = _MARGIN + _LABELS + max(len(sizes), 2) * _PANEL, _HEADER + len(calls) * group + 8
    shapes = [f'<rect class="card" x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="10"/>', *_heading()]
    for column, size in enumerate(sizes):
        left = _MARGIN + _LABELS + column * _PANEL
        shapes.append(_text(left, _HEADER - 18, size, "strong"))
        shapes.append(_text(left + _PANEL - _MARGIN, _HEADER - 18, "times as fast", "small muted end"))
    for index, call in enumerate(calls):
        top = _HEADER + index * group
        shapes.append(f'<path class="rule" d="M{_MARGIN} {top - 8.5}H{width - _MARGIN}"/>')
        shapes.append(_text(_MARGIN, top + 17, call, "strong"))
        for row, page in enumerate(pages):
            shapes.append(_text(_MARGIN + _LABELS - 10, top + row * _ROW + 17, page, "muted end"))
    for each in comparisons:
        left = _MARGIN + _LABELS + sizes.index(each.size) * _PANEL
        shapes += _pair(left, _HEADER + calls.index(each.call) * group + pages.index(each.page) * _ROW, each)
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img">'
    title = "<title>The time of each call, beside the reference's</title>"
    return "\n".join([opening, title, f"<style>{_STYLE}</style>", *shapes, "</svg>\n"])


def _heading() -> Iterator[str]:
    yield _text(_MARGIN, 40, "The time of one call, beside the reference's", "title")
    note = "Medians; shorter is faster. Each pair has its own scale. Settling is off, and the reference's delays are 0."
    yield _text(_MARGIN, 61, note, "muted")
    for style, name, offset in _LEGEND:
        yield _bar(_MARGIN + offset, 76, 11, style)
        yield _text(_MARGIN + offset + 17, 86, name, "muted")


def _pair(left: int, top: int, each: Comparison) -> Iterator[str]:
    scale = _BAR / max(each.ours, each.reference)
    yield _bar(left, top, scale * each.ours, "ours")
    yield _bar(left, top, scale * min(each.floor, each.ours), "floor")
    yield _text(left + scale * each.ours + 6, top + 10, _milliseconds(each.ours), "small strong")
    yield _bar(left, top + 13, scale * each.reference, "ref")
    yield _text(left + scale * each.reference + 6, top + 23, _milliseconds(each.reference), "small muted")
    yield _text(left + _PANEL - _MARGIN, top + 17, f"{each.ratio:.1f}", "ratio")


def _milliseconds(value: float) -> str:
    return f"{value:.{1 if value < 100 else 0}f} ms"


def _bar(x: float, y: float, width: float, style: str) -> str:
    return f'<rect class="{style}" x="{x}" y="{y}" width="{width:.1f}" height="11" rx="2"/>'


def _text(x: float, y: float, content: str, style: str) -> str:
    return f'<text class="{style}" x="{x:.0f}" y="{y}">{escape(content, quote=False)}</text>'
