"""Gemini's computer tool: its grid, its two sets of functions, and its safety decisions."""

import json

import httpx
import pytest

from deskspec.adapters import AsyncAdapter, SafetyCheckError
from deskspec.adapters.actions import Click
from deskspec.adapters.adapter import DIALECTS
from deskspec.desktop import Desktop
from deskspec.generated.core import DeviceUnavailableError
from tests.adapters.test_real_desktop import arrives, keys, watched_desktop
from tests.support import witnesses
from tests.support.fake_driver import FakeDriver
from tests.support.models import DUMMY_KEY, function_calls, picture, scripted_endpoint
from tests.support.site import loopback_site
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def shared():
    driver = FakeDriver()
    async with Desktop(driver=driver, settings={"settle_quiet_ms": 0}, recording=None) as desktop:
        yield desktop, driver


@pytest.fixture
def driver(shared):
    shared[1].resize(250, 200)
    shared[1].calls.clear()
    return shared[1]


@pytest.fixture
def desktop(shared, driver):
    return shared[0]


def responses(parts):
    return [part["functionResponse"]["response"] for part in parts]


def inputs(driver):
    def short(name, first, *rest):
        if name in ("press", "type_text"):
            return first if name == "type_text" else "+".join(first)
        if name == "drag":
            return [(point.x, point.y) for point in first]
        return (name, first.x, first.y, *rest[:2]) if hasattr(first, "x") else (name, first)

    return [short(*call) for call in driver.inputs]


@pytest.mark.parametrize("screen", [(333, 777), (1024, 768), (1440, 900), (1920, 1080)])
async def test_a_point_lands_where_googles_rule_puts_it(desktop, driver, screen):
    driver.resize(*screen)
    grid = [(0, 999), (999, 0), (371, 500)]
    calls = function_calls(*(("click", {"x": x, "y": y}) for x, y in grid))
    await AsyncAdapter(desktop, "gemini", size=(160, 100)).respond(calls)
    assert inputs(driver) == [("click", x * screen[0] // 1000, y * screen[1] // 1000, "left", 1) for x, y in grid]


@pytest.mark.parametrize("width", [333, 1000, 1280, 1920, 3840])
def test_a_written_point_is_as_near_as_the_grid_allows(width):
    for x in range(width):
        [part] = DIALECTS["gemini"].write([Click((x, 0))], (width, 10))["parts"]
        written = part["functionCall"]["args"]["x"]
        assert written <= 999
        assert abs(written * width // 1000 - x) <= (width - 1) // 1000


HERE = {"x": 400, "y": 500}
CLICK = ("click", 100, 100, "left", 1)
NEWER = [
    ("triple_click", HERE | {"intent": "Select it."}, [("click", 100, 100, "left", 3)]),
    ("type", {"text": "a"}, ["a"]),
    ("type", {"text": "a", "press_enter": True}, ["a\n"]),
    ("hotkey", {"keys": ["Control", "C"]}, ["Control+c"]),
    ("scroll", HERE | {"direction": "down"}, [("scroll", 100, 100, "down", 3)]),
    ("scroll", HERE | {"direction": "left", "magnitude": 999}, [("scroll", 100, 100, "left", 2)]),
    ("wait", {"seconds": 0.01}, []),
    ("take_screenshot", {}, []),
    ("go_back", {}, ["Alt+ArrowLeft"]),
]
OLDER = [
    ("open_web_browser", {}, []),
    ("type_text_at", HERE | {"text": "a"}, [CLICK, "Control+a", "a\n"]),
    ("type_text_at", HERE | {"text": "", "press_enter": False}, [CLICK, "Control+a", "Delete"]),
    ("key_combination", {"keys": "Control+A"}, ["Control+a"]),
    ("scroll_document", {"direction": "down"}, ["PageDown"]),
    ("scroll_document", {"direction": "left"}, [("scroll", 125, 100, "left", 1)]),
    ("scroll_at", HERE | {"direction": "right"}, [("scroll", 100, 100, "right", 2)]),
    ("drag_and_drop", HERE | {"destination_x": 0.0, "destination_y": 999}, [[(100, 100), (0, 199)]]),
    ("navigate", {"url": "a.test"}, ["Control+l", "a.test", "Delete", "Enter"]),
    ("go_forward", {}, ["Alt+ArrowRight"]),
]


@pytest.mark.parametrize(("tool", "cases"), [("gemini-browser", NEWER), ("gemini-2.5", OLDER)])
async def test_each_function_is_carried_out_and_answered_with_a_picture(desktop, driver, tool, cases):
    adapter = AsyncAdapter(desktop, tool)
    for name, arguments, expected in cases:
        driver.calls.clear()
        [part] = await adapter.respond([{"text": "I will."}, *function_calls((name, arguments))])
        assert (inputs(driver), responses([part])) == (expected, [{"url": "desktop://screen"}]), name
        assert (part["functionResponse"]["name"], picture(part).size) == (name, (250, 200))


async def test_a_mistake_is_told_and_stops_the_rest(desktop, driver):
    for name, arguments, told in [
        ("click", {"x": 1001, "y": 0}, "outside the screen"),
        ("click", {"x": 1}, "y: Field required"),
        ("click", "here", "must be an object"),
        ("click", HERE | {"safety_decision": {"decision": "blocked"}}, "blocks this action"),
        ("press_key", {"key": "Hyperspace"}, "is not a key"),
        ("type", {"text": "\ud800"}, "text: "),
        ("wait", {"seconds": 1e9}, "less than or equal to 300"),
        ("navigate", {"url": "a\nb"}, "on one line"),
    ]:
        calls = function_calls((name, arguments), ("click", HERE))
        first, second = responses(await AsyncAdapter(desktop, "gemini-browser").respond(calls))
        assert told in first["error"]
        assert second["error"].startswith("Not executed")
    assert not driver.inputs


async def test_the_environments_fault_is_raised_and_other_functions_are_left(desktop, driver):
    adapter = AsyncAdapter(desktop, "gemini")
    assert await adapter.respond(function_calls(("yield_to_user", {}))) == await adapter.respond(None) == []
    driver.fail("type_text", DeviceUnavailableError("lost"))
    with pytest.raises(DeviceUnavailableError):
        await adapter.respond(function_calls(("type", {"text": "a"})))


async def test_nothing_is_done_until_that_very_call_is_acknowledged(desktop, driver):
    adapter = AsyncAdapter(desktop, "gemini-2.5")
    asks = {"safety_decision": {"decision": "require_confirmation", "explanation": "It buys."}}
    calls = function_calls(("key_combination", {"keys": "a"}), ("click_at", HERE | asks))
    with pytest.raises(SafetyCheckError, match="It buys") as pending:
        await adapter.respond(calls)
    ids = [check["id"] for check in pending.value.checks]
    with pytest.raises(SafetyCheckError):
        await adapter.respond(function_calls(("click_at", {"x": 1, "y": 1} | asks)), acknowledged=ids)
    assert not driver.inputs
    answers = responses(await adapter.respond(calls, acknowledged=ids))
    assert [answer.get("safety_acknowledgement") for answer in answers] == [None, "true"]
    assert inputs(driver) == ["a", CLICK]


@pytest.mark.slow
async def test_the_real_sdk_drives_a_real_window():
    from google import genai

    async with watched_desktop(witnesses.tk, settle_quiet_ms=0) as (desktop, witness):
        with scripted_endpoint() as endpoint:
            http = {
                "trust_env": False,
                "transport": httpx.AsyncHTTPTransport(verify=False),
            }  # Its aiohttp client warns.
            options = {"base_url": endpoint.url, "async_client_args": http}
            adapter = AsyncAdapter(desktop, "gemini", size=(640, 400))
            [call] = function_calls(("right_click", {"x": 371, "y": 999}))
            call["functionCall"]["id"], call["thoughtSignature"] = "one", "/+8A"
            endpoint.script += [[call, *function_calls(("hotkey", {"keys": ["Control", "c"]}))], [{"text": "Done."}]]
            contents, config = [await adapter.observe()], {"tools": [await adapter.tool()]}
            async with genai.Client(api_key=DUMMY_KEY, vertexai=False, http_options=options).aio as sdk:
                reply = await sdk.models.generate_content(model="m", contents=contents, config=config)
                results = await adapter.respond(reply)
                contents += [reply.candidates[0].content, {"role": "user", "parts": results}]
                reply = await sdk.models.generate_content(model="m", contents=contents, config=config)
            assert await adapter.respond(reply.candidates[0].content.parts) == []
        await arrives(witness, [("down", 3, 474, 799, 0), *keys("Control_L", "c")])
    body = endpoint.requests[-1][1]
    sent = body["contents"][2]["parts"][0]["functionResponse"]
    assert (sent["id"], sent["name"]) == ("one", "right_click")
    assert body["tools"] == [{"computerUse": {"environment": "ENVIRONMENT_DESKTOP"}}]
    data = results[0]["functionResponse"]["parts"][0]["inlineData"]["data"]
    assert data.replace("+", "-").replace("/", "_") in json.dumps(sent)  # The SDK didn't encode it twice.


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"driver": "browser"}, {"apps": ["chromium"]}], ids=["headless", "window"])
async def test_a_real_browser_goes_to_an_address_and_a_field_is_replaced(options):
    field = '<input value="old" style="position:fixed;inset:0;width:100%;height:100%" onchange="report(value)">'
    with loopback_site() as site:
        url = site.page("/form", field + "<script>report('loaded')</script>")
        async with Desktop(**options, recording=None, keep_files=False) as desktop:
            adapter = AsyncAdapter(desktop, "gemini-2.5")
            [answer] = responses(await adapter.respond(function_calls(("navigate", {"url": url}))))
            assert answer == {"url": url if "driver" in options else "desktop://screen"}
            await eventually(lambda: site.reports() == ["loaded"])
            await adapter.respond(function_calls(("type_text_at", HERE | {"text": "new"})))
            await eventually(lambda: site.reports() == ["loaded", "new"])
            if "driver" in options:
                [answer] = responses(await adapter.respond(function_calls(("navigate", {"url": "chrome://version"}))))
                assert (answer["url"], "error" in answer) == (url, True)
                await adapter.respond(function_calls(("go_forward", {})))  # There is nowhere to go, which is no fault.
                site.redirect("/loop", "/loop")
                [answer] = responses(await adapter.respond(function_calls(("navigate", {"url": f"{site.url}/loop"}))))
                assert "didn't load" in answer["error"]
