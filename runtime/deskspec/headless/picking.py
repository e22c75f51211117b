"""Translates mouse input in a list or picker into key presses. Points are in the popup's own pixels.

The browser sets the value itself, so the page gets trusted events.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import date

from deskspec.computer import Point
from deskspec.generated.core import UnsupportedError
from deskspec.headless.input import key_event
from deskspec.headless.popup import KEYS, Node, Popup

_NOTHING = "Nothing there can be picked"
_MAX_STEPS = 64  # A calendar shows 42 days.
_YEAR_HEIGHT = 30
_STEP_S, _POLL_S = 3.0, 0.005


async def click(popup: Popup, point: Point, count: int) -> str | None:
    """Say so if the click does nothing."""
    root = popup.root
    if root.find("select"):
        return await _click_list(popup, point)
    if years := await popup.node_at(point, root.find("year-list-view")):
        return await _click_years(popup, years, point)
    if await popup.boxes(root.find("month-popup-view")):  # It covers the calendar, and a click beside it closes it.
        await popup.press("Escape")
    elif part := await popup.node_at(point, root.find("button", "input", "format-toggler", "suggestion-list-entry")):
        return await _click_control(popup, part, count)
    elif calendar := await popup.node_at(point, root.find("calendar-table-view")):
        return await _click_calendar(popup, calendar, point)
    elif column := await popup.node_at(point, root.find("time-column")):
        return await _click_column(popup, column, point)
    elif slider := await popup.node_at(point, root.find("color-well", "hue-slider")):
        await _slide(popup, slider, point)
    elif await popup.node_at(point, root.find("eye-dropper")):
        raise UnsupportedError("this browser has no eyedropper", hint="type the colour into the picker's fields")
    else:
        return _NOTHING
    return None


async def drag(popup: Popup, start: Point, end: Point) -> str | None:
    if slider := await popup.node_at(start, popup.root.find("color-well", "hue-slider")):
        await _slide(popup, slider, end)
        return None
    if popup.root.find("select"):
        select, options = await popup.options()
        view, rows = await popup.box(select), list(options.values())
        if view and start.x >= rows[0].right:  # Its scroll bar.
            ratio = (rows[-1].bottom - rows[0].top) / (view.bottom - view.top)
            await _scroll_rows(popup, select, round((end.y - start.y) * ratio))
            return None
    return await click(popup, end, 1)


async def scroll(popup: Popup, point: Point, pixels: int, notches: int) -> None:
    """Down by `pixels`, or up if that is negative."""
    root, key = popup.root, "PageDown" if pixels > 0 else "PageUp"
    if rows := await popup.node_at(point, root.find("select", "time-column", "suggestion-list")):
        await _scroll_rows(popup, rows, pixels)
    elif grid := await popup.node_at(point, root.find("calendar-table-view", "year-list-view")):
        await popup.focus(grid)
        await _as_one_step(popup, [key] * (abs(pixels) // _YEAR_HEIGHT if "year-list-view" in grid.names else notches))


async def _click_list(popup: Popup, point: Point) -> str | None:
    select, rows = await popup.options()
    barred = {option for group in select.find("optgroup") if group.is_disabled for option in group.children}
    options = [option for option in rows if not option.is_disabled and option not in barred]
    index = next((index for index, option in enumerate(options) if rows[option].holds(point)), None)
    if index is not None:
        after = len(options) - 1 - index
        await popup.press(*(["Home", *["ArrowDown"] * index] if index <= after else ["End", *["ArrowUp"] * after]))
        await popup.press("Enter")
        return None
    boxes = list(rows.values())
    if (view := await popup.box(select)) and point.x >= boxes[0].right:  # Its scroll bar.
        height = view.bottom - view.top
        thumb = height * (view.top - boxes[0].top + height / 2) / (boxes[-1].bottom - boxes[0].top)
        await _scroll_rows(popup, select, round(height * 0.875) * (1 if point.y > thumb else -1))
        return None
    return _NOTHING


async def _scroll_rows(popup: Popup, container: Node, pixels: int) -> None:
    rows = (await popup.options())[1] if container.tag == "select" else await popup.boxes(container.find("li"))
    if rows and (view := await popup.box(container)):
        row, box = next(iter(rows.items()))
        wanted = {"x": 0, "y": view.top + pixels - box.top + 1, "width": 1, "height": view.bottom - view.top - 2}
        await popup.owner.call("DOM.scrollIntoViewIfNeeded", backendNodeId=row.id, rect=wanted)


async def _click_control(popup: Popup, part: Node, count: int) -> str | None:
    if part.is_disabled:
        return _NOTHING
    await popup.focus(part)
    if part.tag == "button":
        await popup.press(" ")
        await popup.owner.page.call("Input.dispatchKeyEvent", key_event(" ", [], pressed=False))
    elif part.tag == "input" and count > 1:
        await popup.owner.page.call("Input.dispatchKeyEvent", key_event("a", ["Control", "a"], pressed=True))
    else:
        await popup.press({"input": "End", "format-toggler": "ArrowDown"}.get(part.tag, "Enter"))
    return None


async def _click_calendar(popup: Popup, calendar: Node, point: Point) -> str | None:
    view = await popup.node_at(point, calendar.find("scroll-view"))
    cell = view and await popup.node_at(point, view.find("day-cell", "week-number-cell"))
    if not cell or cell.is_disabled:
        return _NOTHING
    wanted, keys = cell.attributes["id"], ("ArrowLeft", "ArrowRight")
    if popup.root.find("week-picker"):
        keys = "ArrowUp", "ArrowDown"
        if "day-cell" in cell.names:
            year, week, _ = date.fromisoformat(wanted).isocalendar()
            wanted = f"{year:04}-W{week:02}"
    await _walk(popup, calendar, keys, _compared_to(wanted))
    if not popup.root.find("time-column"):  # With a time still to pick, it stays open.
        await popup.press("Enter")
    return None


async def _click_years(popup: Popup, years: Node, point: Point) -> str | None:
    if (cell := await popup.node_at(point, years.find("year-list-cell"))) is None:
        return _NOTHING
    months = cell.find("month-button")  # A closed year has them too, cut off below its label.
    if month := await popup.node_at(point, months):
        if month.is_disabled:
            return _NOTHING
        wanted = month.attributes["id"]
        await _walk(popup, years, ("PageUp", "PageDown"), _compared_to(wanted.partition("-")[0]))
        await _walk(popup, years, ("ArrowLeft", "ArrowRight"), _compared_to(wanted))
        await popup.press("Enter")
        return None
    await _walk(popup, years, ("PageUp", "PageDown"), _compared_to(months[0].attributes["id"].partition("-")[0]))
    return None


async def _click_column(popup: Popup, column: Node, point: Point) -> str | None:
    cells = column.find("time-cell")
    if (cell := await popup.node_at(point, cells)) is None:
        return _NOTHING
    selected = next(index for index, each in enumerate(cells) if "selected" in each.names)
    await popup.focus(column)
    # A column goes round. A whole turn puts into an empty input what was only offered.
    await _as_one_step(popup, ["ArrowDown"] * ((cells.index(cell) - selected) % len(cells) or len(cells)))
    if await popup.active_in(column) != cell.attributes["id"]:
        raise _missed()
    return None


async def _slide(popup: Popup, slider: Node, point: Point) -> None:
    (ring,) = slider.find("color-selection-ring")
    at, area = await popup.box(ring), await popup.box(slider)
    if at is None or area is None:
        raise UnsupportedError("the picker has closed", applied="unknown")
    across = round(min(max(point.x, area.left), area.right) - (at.left + at.right) / 2)
    down = round(min(max(point.y, area.top), area.bottom) - (at.top + at.bottom) / 2) * (slider.tag == "color-well")
    await popup.focus(ring)
    keys = ["ArrowRight" if across > 0 else "ArrowLeft"] * abs(across)
    await popup.press(*keys, *["ArrowDown" if down > 0 else "ArrowUp"] * abs(down))


def _compared_to(wanted: str) -> Callable[[str], int]:
    """For ids such as 2026-03-02, of which `wanted` may be only the start."""
    return lambda active: (wanted > active[: len(wanted)]) - (wanted < active[: len(wanted)])


async def _walk(popup: Popup, grid: Node, keys: tuple[str, str], ahead: Callable[[str], int]) -> None:
    """Move the selection back or forward until `ahead`, which says where the goal is from a cell, gives 0."""
    await popup.focus(grid)
    active = await popup.active_in(grid)
    if not (way := ahead(active)):
        return
    back, forward = keys if way > 0 else keys[::-1]
    async with popup.muted():
        for _ in range(_MAX_STEPS):
            earlier, active = active, await _step(popup, grid, forward, active)
            if active == earlier or ahead(active) * way <= 0:
                break
        if has_arrived := not ahead(active):
            active = await _step(popup, grid, back, active)
    # The one step that the page hears of.
    if ahead(await _step(popup, grid, forward if has_arrived else back, active)):
        raise _missed()


def _missed() -> UnsupportedError:
    return UnsupportedError("the picker didn't take that choice, and may show another", hint=KEYS, applied="unknown")


async def _step(popup: Popup, grid: Node, key: str, active: str) -> str:
    """The cell that a key leads to from the `active` one. The grid tells only at its next frame."""
    await popup.press(key)
    with suppress(TimeoutError):
        async with asyncio.timeout(_STEP_S):
            while (now := await popup.active_in(grid)) == active:  # noqa: ASYNC110 (no event tells)
                await asyncio.sleep(_POLL_S)
            return now
    return active


async def _as_one_step(popup: Popup, keys: list[str]) -> None:
    async with popup.muted():
        await popup.press(*keys[:-1])
    await popup.press(*keys[-1:])
