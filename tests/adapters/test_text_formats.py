"""Reading and writing the open models' formats, with no desktop."""

import json
import random
from contextlib import suppress

import pytest

from deskspec.adapters.actions import (
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    DragTo,
    Finish,
    KeyDown,
    KeyUp,
    Move,
    Press,
    Scroll,
    TypeText,
    Wait,
    places,
)
from deskspec.adapters.adapter import DIALECTS
from deskspec.adapters.errors import RefusalError
from deskspec.adapters.screenshots import Scale
from tests.support.text_formats import TEXT_FORMATS, code, qwen

SIZE = (1260, 784)
HERE = (10, 20)

UITARS = [
    ("Thought: The Action: menu.\nAction: click(start_box='(10,20)')", [Click(HERE)]),
    ("Thought: So. Action: click(start_box='<|box_start|>(10,20)<|box_end|>')", [Click(HERE)]),
    ("Action: left_double(point='<point>10 20</point>')[EOS]", [Click(HERE, count=2)]),
    ('```\nAction: right_single(start_box="[0, 10, 20, 30]")\n```', [Click(HERE, "right")]),
    ("click(start_box=(10, 20))", [Click(HERE)]),
    ("Action: drag(start_point='<point>10 20</point>', end_point='<point>3 4</point>')", [Drag((HERE, (3, 4)))]),
    ("Action: scroll(direction='Down', start_box='<bbox>10 20 10 20</bbox>')", [Scroll(HERE, "down", 5)]),
    ("Action: scroll(direction='left')", [Scroll(None, "left", 5)]),
    ("Action: hotkey(key='ctrl shift T')", [Press(("Control", "Shift", "t"))]),
    ("Action: hotkey(key='ctrl page down')", [Press(("Control", "PageDown"))]),
    ("Action: hotkey(key='ctrl + c')\n\nhotkey(key='ctrl +')", [Press(("Control", "c")), Press(("Control", "+"))]),
    ("Action: press(key='enter')", [Press(("Enter",))]),
    ("Action: press(key='ctrl')\nclick(point='10 20')\nrelease(key='ctrl')", [Click(HERE, held=("Control",))]),
    (r"Action: type(content=' it\'s \"a\\b\" \d é\n')", [TypeText(' it\'s "a\\b" \\d é\n')]),
    ("Action: type(content='it's f('x', y='z')\nok')", [TypeText("it's f('x', y='z')\nok")]),
    ("Action: type(content='Action: <point>1 2</point> point=')", [TypeText("Action: <point>1 2</point> point=")]),
    ("Action: type(content='a'); type(content='b')", [TypeText("a"), TypeText("b")]),
    ("Action: type(content='a', start_box='(10,20)')", [Click(HERE), TypeText("a")]),
    ("Action: wait()\n\nfinished(content='42')", [Wait(5), Finish(True, "42")]),
    ("Action: call_user()", [Finish(False)]),
    ("I can't see it.", []),
]
QWEN = [
    ("I click.\n" + qwen("left_click", coordinate=HERE), [Click(HERE)]),
    (qwen("triple_click").removesuffix("</tool_call>"), [Click(count=3)]),
    (f"Or {qwen('right_click')}\n</think>\n\n{qwen('middle_click')}", [Click(None, "middle")]),
    (qwen("mouse_move", coordinate=HERE) + qwen("left_click_drag", coordinate=[3, 4]), [Drag((HERE, (3, 4)))]),
    (qwen("left_click_drag", coordinate=HERE), [DragTo(HERE)]),
    (qwen("left_click_drag", start_coordinate=HERE, coordinate=[3, 4]), [Drag((HERE, (3, 4)))]),
    (qwen("scroll", pixels=-600, coordinate=HERE), [Scroll(HERE, "down", 5)]),
    (qwen("scroll", pixels=5), [Scroll(None, "up", 5)]),
    (qwen("hscroll", pixels=50), [Scroll(None, "right", 1)]),
    (qwen("key", keys=["ctrl", "A"]) + qwen("key", keys="alt+f4"), [Press(("Control", "a")), Press(("Alt", "F4"))]),
    (qwen("type", text="</think></tool_call><tool_call>\n"), [TypeText("</think></tool_call><tool_call>\n")]),
    (qwen("wait", time=1.5) + qwen("terminate", status="failure"), [Wait(1.5), Finish(False)]),
    (qwen("answer", text="42"), [Finish(True, "42")]),
]
PYAUTOGUI = [
    (
        "So:\n" + code("import pyautogui, time", "# Go", "pyautogui.click(x=10, y=20)", "time.sleep(.5)"),
        [Click(HERE), Wait(0.5)],
    ),
    ("pyautogui.click((10, 20), clicks=2, interval=0.1, button='RIGHT')", [Click(HERE, "right", 2)]),
    ("```pyautogui.click(10, 20, 1, 0, 'middle')```", [Click(HERE, "middle")]),
    (code("  import pyautogui as g", "  g.FAILSAFE = False", "  g.doubleClick(10, 20)"), [Click(HERE, count=2)]),
    (code("from pyautogui import moveTo, click", "moveTo(10, 20, 0.2); click()"), [Click(HERE)]),
    (code("pyautogui.moveTo(10, 20)", "pyautogui.dragTo(3, 4, 1, button='right')"), [Drag((HERE, (3, 4)), "right")]),
    (
        code("pyautogui.moveTo(4, 20)", "pyautogui.move(6, None)", "pyautogui.drag(-7, -16)"),
        [Move((4, 20)), Drag((HERE, (3, 4)))],
    ),
    (code("pyautogui.moveRel(-1, 2)"), [Move((-1, 2), True)]),
    (code("pyautogui.mouseDown(10, 20)", "pyautogui.mouseUp()"), [ButtonDown(HERE), ButtonUp()]),
    (code("pyautogui.scroll(-3, 10, 20)"), [Scroll(HERE, "down", 3)]),
    (code("pyautogui.hscroll(5000)"), [Scroll(None, "right", 1000)]),
    (code("pyautogui.hotkey('winleft', 'D', interval=0.1)"), [Press(("Meta", "d"))]),
    (code("pyautogui.press(['tab', 'A', 'multiply'])"), [Press(("Tab",)), Press(("A",)), Press(("*",))]),
    (code("for _ in range(3):", "    pyautogui.press('down', presses=2)"), [Press(("ArrowDown",), 6)]),
    (
        code("pyautogui.keyDown('ctrl')", "pyautogui.keyDown('c')", "pyautogui.keyUp('c')", "pyautogui.keyUp('ctrl')"),
        [Press(("Control", "c"))],
    ),
    (
        code("with pyautogui.hold('alt'):", "    pyautogui.press(['tab'] * 2)"),
        [KeyDown(("Alt",)), Press(("Tab",), 2), KeyUp(("Alt",))],
    ),
    (
        code(r"pyautogui.typewrite('a```\d\n', 0.1)", "pyautogui.write(['enter'])"),
        [TypeText("a```\\d\n"), Press(("Enter",))],
    ),
    (code("pyautogui.write('''a", "  ", "b''')"), [TypeText("a\n  \nb")]),
    (code("w, h = pyautogui.size()", "at = (w // 2, h / 2 - 2)") + code("pyautogui.click(*at)"), [Click((630, 390))]),
    (
        code("n = 1", "for s in ['a', 'b']:", "    n += 1", "    pyautogui.write(f'{s}{n}')"),
        [TypeText("a2"), TypeText("b3")],
    ),
    ("```text\nnot code\n```\n```WAIT```", [Wait(2)]),
    (code("pyautogui.click()", "DONE"), [Click(), Finish()]),
    ("```\nFAIL\n```", [Finish(False)]),
    ("It is saved.\n\n**DONE**", [Finish()]),
    ("I am not DONE yet.", []),
]


@pytest.mark.parametrize(("name", "cases"), [("uitars-1.5", UITARS), ("qwen-2.5", QWEN), ("pyautogui", PYAUTOGUI)])
def test_replies_are_read(name, cases):
    for reply, actions in cases:
        assert DIALECTS[name].parse(reply, SIZE) == actions, reply


REFUSED = {
    "uitars-1.0": [
        ("Action: click(start_box='(1001,5)')", "0 to 1000"),
        ("Action: click(start_box='(-1,5)')", "0 to 1000"),
        ("Action: click(start_box='(x1,y1)')", "not a point"),
        ("Action: click()", "needs start_box"),
        ("Action: open_app(app_name='a')", "not an action. There are: click"),
        ("Action: type(content='cut o", "must have arguments"),
        ("Action: hotkey(key='')", "not a key"),
        ("Action: scroll(direction='in')", "direction must be"),
        (r"Action: type(content='\ud800')", "can't be typed"),
        ("Action: finished()\nwait()", "goes on after"),
        ("Action: " + "wait()\n" * 61, "300 seconds"),
        ("Action: " + "wait()\n" * 20_000, "more than 200 actions"),
        ("Action: type(content='" + "') " * 60_000 + "x", "must have arguments"),
        ("x" * 200_001, "longer than"),
        ("<think>\nAction: wait()", "before </think>"),
    ],
    "qwen-2.5": [
        (qwen("left_click", coordinate=[1260, 0]), "outside the screen, which is 1260x784"),
        (qwen("left_click", coordinate=[float("nan"), 0]), "finite"),
        (qwen("scroll"), "scroll needs `pixels`"),
        (qwen("key", keys=[]), "key needs `keys`"),
        (qwen("terminate", status="maybe"), "'success' or 'failure'"),
        (qwen("wait").replace("computer_use", "bash"), "only computer_use"),
        ("<tool_call>{'name': 1}", "not valid JSON"),
        ("<tool_call>[]</tool_call>", "JSON object"),
        ("<tool_call>" + "[" * 150_000, "too deeply"),
        ("<tool_call>" + "9" * 150_000, "too long a number"),
    ],
    "pyautogui": [
        (code("import os", "os.system('true')"), "line 2: 'os.system' is not an action"),
        (code("__import__('os').system('true')"), "read and not run"),
        (code("pyautogui.click(pyautogui.locateOnScreen('a.png'))"), "the result of"),
        (code("while True: pass"), "kind of statement"),
        (code("pyautogui.click(0.5, 0.25)"), "not fractions"),
        (code("pyautogui.click(5)"), "both x and y"),
        (code("pyautogui.click(x, y)"), "'x' has no value"),
        (code("pyautogui.click(1, 2, colour=3)"), "unexpected keyword"),
        (code("pyautogui.click(1 / 0, 2)"), "division by zero"),
        (code("pyautogui.click(1e999, 2)"), "too large"),
        (code("pyautogui.hold('a')"), "only go together"),
        (code("pyautogui.press('entre')"), "not a key"),
        (code("pyautogui.click(1,"), "not valid Python"),
        (code("pyautogui.write('\0')"), "Python"),
        ("```python\npyautogui.click(1, 2)", "no closing"),
        (code("pyautogui.write('a' * 999999999)"), "too long"),
        (code("a = 'aa'", "for _ in range(99): a += a"), "too long"),
        (code("for _ in range(999999999): pass"), "at most 100"),
        (code("for a in range(99):", " for b in range(99):", "  for c in range(99): pass"), "does too much"),
        (code("a = " + "-" * 40_000 + "1"), "too deeply"),
        (code("a = 1" + "+1" * 20_000), "too deeply"),
        (code("(" * 40_000), "nested"),
        (code("#" * 50_001), "longer than"),
        ("```a\nx``` y" * 15_000, "more than 200 blocks"),
    ],
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_wrong_reply_is_refused_with_a_short_reason(name):
    for reply, reason in REFUSED[name]:
        with pytest.raises(RefusalError) as refusal:
            DIALECTS[name].parse(reply, SIZE)
        assert reason in str(refusal.value), reply[:99]
        assert len(str(refusal.value)) < 400


def test_qwens_parsed_calls_count_once_and_may_be_text_or_objects():
    arguments = {"action": "left_click", "coordinate": HERE}
    for given in (json.dumps(arguments), arguments):
        call = {"id": "a", "function": {"name": "computer_use", "arguments": given}}
        assert DIALECTS["qwen-2.5"].parse({"content": qwen(**arguments), "tool_calls": [call]}, SIZE) == [Click(HERE)]


PIECES = [
    *"'\"\\\n\t ,()é😀",
    "\\n",
    "')\n\n",
    "```",
    "\nAction: wait()",
    "<tool_call>",
    "</tool_call>",
    "</think>\n",
    "DONE",
]


def random_text(rng):
    return "".join(rng.choices(PIECES, k=rng.randint(1, 8)))


def random_action(rng, size):
    at, to = ((rng.randrange(size[0]), rng.randrange(size[1])) for _ in range(2))
    keys = rng.choice([("Control", "c"), ("Enter",), (" ",), ("Meta", "ArrowUp"), ("Control", "+"), ("'",), ("\\",)])
    direction = rng.choice(["up", "down", "left", "right"])
    clicks = [Click(at), Click(at, "right"), Click(at, count=2)]
    others = [Move(at), Drag((at, to)), Scroll(at, direction, 5), Press(keys), Wait(5), Finish(), Finish(False)]
    return rng.choice([*clicks, *others, *[TypeText(random_text(rng))] * 5])


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_what_is_written_reads_back(name):
    rng, dialect = random.Random(1), DIALECTS[name]
    for _ in range(400):
        size = dialect.shown_size(rng.choice([(320, 200), (1000, 700), (1280, 800), (1080, 1920)]))
        action = random_action(rng, size)
        message = dialect.write([action], size, random_text(rng))
        [read] = dialect.parse(message, size)
        assert type(read) is type(action), message
        rest = [
            {key: value for key, value in vars(each).items() if key not in ("at", "to", "path")}
            for each in (read, action)
        ]
        assert rest[0] == rest[1], message
        for found, meant in zip(places(read), places(action), strict=True):
            for got, wanted, side in zip(Scale(size, size).to_frame(found), meant, size, strict=True):
                assert abs(got - wanted) <= (dialect.in_thousandths and side > 1000), message


def test_held_keys_and_capitals_are_written_or_refused():
    actions = [Click(HERE, held=("Control",)), Drag(((1, 2), (3, 4)), held=("Shift",))]
    for name in ("uitars-1.5", "pyautogui"):
        dialect = DIALECTS[name]
        assert dialect.parse(dialect.write(actions, SIZE), SIZE) == actions
        assert dialect.parse(dialect.write([Press(("Control", "T"))], SIZE), SIZE) == [Press(("Control", "Shift", "t"))]
    for name, action in [
        ("qwen-3", actions[0]),
        ("uitars-1.0", Click(HERE, "middle")),
        ("pyautogui", Click(HERE, "back")),
    ]:
        with pytest.raises(RefusalError):
            DIALECTS[name].write([action], SIZE)


@pytest.mark.parametrize(("name", "cases"), [("uitars-1.0", UITARS), ("qwen-3", QWEN), ("pyautogui", PYAUTOGUI)])
def test_damaged_replies_are_read_or_refused(name, cases):
    rng = random.Random(2)
    junk = [*PIECES, *"[]{}=*-.0\0\ud800", "None", "null", "True", "1e999", "[[]]", "()", "''", "9" * 30, ""]
    for _ in range(2500):
        reply = rng.choice(cases)[0]
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(reply) + 1)
            reply = reply[:at] + rng.choice(junk) + reply[at + rng.randint(0, 4) :]
        with suppress(RefusalError):
            DIALECTS[name].parse(reply, SIZE)
