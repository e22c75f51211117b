"""What an episode and the viewers keep of a person's typing, at real password prompts and beside them."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from deskspec import Desktop
from deskspec.episodes import read_episode
from deskspec.generated.episode_format import EVENTS_FILE, WITHHELD
from tests.atspi.test_apps import FORMS, find, start, start_form
from tests.elements.test_pages import DRIVERS, browsing, visit
from tests.headless.test_controls import guarded  # noqa: F401
from tests.support.fake_driver import FakeDriver
from tests.support.site import loopback_site
from tests.support.waiting import wait_until
from tests.viewer.test_live_socket import watching

# ruff: noqa: F811 (fixtures)

SECRET = "hunter2"
TAB, ENTER, LAST = ["Tab"], ["Enter"], ["Shift"]
LOGIN = """<form onsubmit='report(user.value + ":" + word.value); this.remove(); return false'>
<input id=user autofocus oninput='if (value == "1234") word.focus()'>
<input id=word type=password> <button>Go</button>"""
TK_PROMPT = """import pathlib, tkinter
root = tkinter.Tk()
root.title("Ask")
field = tkinter.Entry(show="*")
field.pack()
field.focus()
field.bind("<Return>", lambda _: pathlib.Path("answer").write_text(field.get()))
root.mainloop()
"""


def logged(desktop, *inputs):
    """The texts that an episode keeps of these inputs. A text is one message, and a list is a chord."""

    async def send():
        async with watching(desktop, in_control=True) as viewer:
            for each in (*inputs, LAST):
                await (viewer.send("text", text=each) if isinstance(each, str) else viewer.send("chord", keys=each))
            while True:
                event = (await viewer.next("action"))["event"]
                assert SECRET not in json.dumps(event)
                if event["t"] > 0 and (event.get("arguments"), event.get("outcome")) == ({"keys": LAST}, "ok"):
                    return

    desktop.episodes.begin(video=False)
    asyncio.run(send())
    folder = desktop.episodes.end().folder
    assert SECRET not in Path(folder, EVENTS_FILE).read_text()
    return [call.arguments["text"] for call in read_episode(folder).calls if call.name == "computer_type"]


@pytest.fixture(scope="module", params=DRIVERS)
def browser(request):
    with browsing(**request.param) as desktop:
        yield desktop


@pytest.mark.parametrize(
    ("inputs", "user", "kept"),
    [
        pytest.param([*"ann", TAB, *SECRET, ENTER], "ann", ["ann", WITHHELD], id="typed"),
        pytest.param([*"1234", *SECRET, ENTER], "1234", [WITHHELD], id="the page moves the focus"),
        pytest.param([f"ann\t{SECRET}\n"], "ann", [WITHHELD], id="pasted with its name"),
    ],
)
def test_a_pages_password_arrives_and_is_not_kept(browser, inputs, user, kept):
    with loopback_site() as site:
        visit(browser, site, LOGIN)
        assert logged(browser, *inputs) == kept
        assert wait_until(site.reports) == [f"{user}:{SECRET}"]


def test_the_browsers_own_sign_in_is_not_kept(browser, guarded):
    with loopback_site() as site:
        visit(browser, site, f"<a href={guarded}/page>Staff</a>")
        browser.elements.click(id=find(browser, name="Staff").id)
        wait_until(lambda: "blocks the page" in browser.elements.agent_list().summary)
        assert logged(browser, "ann", TAB, SECRET, ["Escape"]) == [WITHHELD, WITHHELD]


@pytest.mark.parametrize(
    "prompt",
    [
        pytest.param("bash -c 'read -s word'", id="read"),
        pytest.param("python3 -c 'import getpass; getpass.getpass()'", id="getpass"),
        pytest.param("""bash -c 'while read -rsn1 key && [ "$key" ]; do printf "*"; done'""", id="stars"),
        # Its own terminal gives no sign, like the far end of ssh.
        pytest.param("script -qc 'head -n 1' /dev/null", id="relayed"),
    ],
)
def test_a_terminals_password_is_not_kept_and_its_commands_are(prompt):
    command = f"{prompt}; touch answered"
    with Desktop(keep_files=False) as desktop:
        assert logged(desktop, command, ENTER, *SECRET, ENTER, "ls") == [command, WITHHELD, "ls"]
        assert Path(desktop.info.home, "answered").exists()


@pytest.mark.slow
@pytest.mark.parametrize("toolkit", ["gtk3", "qt6"])
def test_a_native_password_is_not_kept(tmp_path, toolkit):
    shutil.copy(FORMS, tmp_path)
    with Desktop(seed=tmp_path, keep_files=False) as desktop:
        start_form(desktop, toolkit)
        assert logged(desktop, *"Bea", TAB, *SECRET) == ["Bea", WITHHELD]


def test_what_is_typed_into_an_app_without_elements_is_not_kept():
    with Desktop(keep_files=False) as desktop:
        desktop.write("ask.py", TK_PROMPT)
        start(desktop, "/usr/bin/python3 ask.py", "Ask")
        assert logged(desktop, *SECRET, ENTER) == [WITHHELD]
        assert wait_until(lambda: desktop.read("answer")) == SECRET.encode()


def test_what_is_typed_on_a_driver_without_elements_is_not_kept():
    driver = FakeDriver()
    with Desktop(driver=driver, sandbox=False, keep_files=False) as desktop:
        assert logged(desktop, SECRET, ENTER) == [WITHHELD]
    assert [call[1] for call in driver.inputs if call[0] == "type_text"] == [SECRET]
