"""An app's declaration, its settings, and the computer's file."""

import json
import os
import textwrap

import httpx
import pytest

from deskspec.apps import App
from deskspec.apps.declaration import load_app
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.generated import core
from deskspec.process import User
from tests.support.command import deskspec, started

MAIL = """
[launch]
command = ["mail", "--data={{home}}/Mail", "{{folder}}/x", "{{ settings.flags }}", "--user={{settings.user}}", "${A}"]
env = { PASSWORD = "{{settings.password}}", PORT = "{{settings.port}}", EDITION = "{{build_settings.edition}}" }

[settings_schema.properties]
user = { type = "string" }
password = { type = "string", writeOnly = true, minLength = 8 }
port = { type = "integer", default = 25 }
flags = { type = "array", items = { type = "string" }, default = [] }
look = { type = "object", default = {}, properties = { dark = { default = false }, zoom = { default = 1 } } }

[build_settings_schema.properties]
edition = { enum = ["free", "pro"], default = "free" }
"""


@pytest.fixture
def make_app(tmp_path):
    def make(text, name="mail", **files):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "app.toml").write_text(text)
        for stem, source in files.items():
            (folder / f"{stem}.py").write_text(textwrap.dedent(source))
        return folder

    return make


def refusal(call, *arguments, **options):
    with pytest.raises(UsageError) as caught:
        call(*arguments, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_each_layer_wins_over_the_one_before_field_by_field(make_app, tmp_path):
    make_app(MAIL + '[settings]\nuser = "own"\nport = 1\nflags = ["own"]\nlook = { dark = true }')
    file = tmp_path / "computer.toml"
    file.write_text('[[apps]]\napp = "mail"\nsettings = { port = 2, flags = ["file"], look = { zoom = 2 } }')
    [app] = Desktop(config=file, app_settings={"mail": {"port": 3}}).load_apps()
    assert app.settings == {"user": "own", "port": 3, "flags": ["file"], "look": {"dark": False, "zoom": 2}}


def test_a_command_is_filled_once_and_never_split(make_app):
    folder = make_app(MAIL)
    settings = {"flags": ["-a", "b c; {{settings.password}}"], "password": "hunter2-hunter2"}
    app = load_app(folder, environ={"AGENTENV_APP_SETTINGS": json.dumps({"mail": settings, "other": {"key": "x"}})})
    command = app.command("/home/a b")
    assert command.argv == ["mail", "--data=/home/a b/Mail", f"{folder}/x", "-a", "b c; {{settings.password}}", "${A}"]
    env = dict(command.env)
    assert json.loads(env.pop("AGENTENV_APP_SETTINGS")) == {"mail": app.settings}
    assert env == {"PASSWORD": "hunter2-hunter2", "PORT": "25", "EDITION": "free", "ENVIRONMENT_NAME": "mail"}
    assert "hunter2" not in repr(app) + json.dumps(app.declaration.launch.to_wire())


def test_a_refused_secret_is_not_repeated(make_app):
    environ = {"AGENTENV_APP_SETTINGS": '{"mail": {"password": "hunter2"}}'}
    message = refusal(load_app, make_app(MAIL), environ=environ)
    assert message == "AGENTENV_APP_SETTINGS: mail.password must have at least 8 characters"


def test_a_required_setting_may_come_from_the_last_layer(make_app):
    folder = make_app('[settings_schema]\nrequired = ["user"]\nproperties.user.type = "string"')
    assert "settings.user is missing; set it" in refusal(Desktop(apps=[folder]).load_apps)
    assert Desktop(apps=[folder], app_settings={"mail": {"user": "ann"}}).load_apps()[0].settings == {"user": "ann"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("format = 2", "format must be 1"),
        ("[lunch]", "lunch is not a known field; did you mean launch?"),
        ("[launch]", "launch.command is missing; add it"),
        ('launch.command = "xterm -e top"', "launch.command must be an array"),
        ('launch = { command = ["a"], ready = {} }', "launch.ready checks nothing; give it"),
        ('launch = { command = ["a"], ready.window = true }', "launch.ready.window doesn't know which window; add"),
        ('launch.command = ["{{foldr}}"]', "launch.command[0] has the unknown placeholder foldr; did you mean folder?"),
        (
            'launch.command = ["a", "{{settings.key}}"]\nsettings_schema.properties.key.writeOnly = true',
            "launch.command[1] would show the secret settings.key to every process; pass it in launch.env",
        ),
        ("build_settings_schema.properties.a.items.writeOnly = true", "a.items.writeOnly would put a secret into"),
        ('settings_schema.properties.a.type = "str"', "did you mean string?"),
        ('settings_schema.properties.a = { type = "integer", default = "1" }', "a.default must be an integer"),
        ('settings_schema.properties.a.pattern = "("', "a.pattern isn't a regular expression"),
        ("settings.colour = 1", "settings.colour is not a known field"),
        ('paths = ["../x"]', "paths[0] must lie inside the home; write a relative path"),
        ('paths = ["Mail/", "./Mail/in"]', "paths[1] is already covered by Mail/; remove it"),
        ('skill = "skill.md"', "skill names skill.md, which isn't a file"),
        ('install.packages.apt = ["-o"]', "apt[0] has the wrong form; write name, name=version or name/suite"),
        ('install.packages.apt = ["bash-"]', "apt[0] has the wrong form"),
        ("name = ", "isn't TOML: Invalid value (at"),
    ],
)
def test_a_mistake_in_a_declaration_names_its_file_key_and_cure(make_app, text, expected):
    folder = make_app(text)
    message = refusal(load_app, folder)
    assert message.startswith(str(folder / "app.toml"))
    assert expected in message


def test_a_file_saved_on_windows_reads_the_same(make_app):
    folder = make_app(MAIL)
    before = load_app(folder)
    (folder / "app.toml").write_text(MAIL, encoding="utf-8-sig", newline="\r\n")
    assert load_app(folder) == before


def test_two_apps_may_have_files_of_the_same_names(make_app):
    source = "from deskspec.apps import App\nfrom . import words\nclass Mine(App):\n    word = words.WORD"
    folders = [make_app('class = "app.py:Mine"', name, app=source, words=f"WORD = {name!r}") for name in ("a", "b")]
    assert [load_app(folder).load_class().word for folder in folders] == ["a", "b"]
    assert load_app(make_app("")).load_class() is App


MINE = "from deskspec.apps import App\nclass Mine(App):\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("1 / 0", "class can't be loaded: ZeroDivisionError"),
        ("Mine = 1", "class isn't an App"),
        (f"{MINE}    def problems(self): ...", "write `async def problems`"),
        (f"{MINE}    def __init__(self): ...", "can't be given its host"),
    ],
)
def test_a_bad_class_is_a_mistake(make_app, source, expected):
    assert expected in refusal(load_app(make_app('class = "app.py:Mine"', app=source)).load_class)


def test_what_is_chosen_wins_over_the_file_even_if_it_is_the_default(tmp_path):
    (tmp_path / "seed").mkdir()
    file = tmp_path / "computer.toml"
    file.write_text(
        'size = "800x600"\nseed = "seed"\nopen = true\nmax_body_mib = 2\nrecording = false\n'
        "settings = { tap_hold_ms = 1, type_delay_ms = 2 }"
    )
    plain = Desktop(config=file)
    assert (plain.size, plain.seed, plain.open, plain.recording) == ((800, 600), tmp_path / "seed", True, None)
    assert plain.max_body_bytes == 2 * 2**20
    chosen = Desktop(config=file, size=(1280, 800), open=False, settings={"tap_hold_ms": 9})
    assert (chosen.size, chosen.open, chosen.settings) == ((1280, 800), False, {"tap_hold_ms": 9, "type_delay_ms": 2})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('size = "big"', 'size has the wrong form; write it like "1280x800"'),
        ('size = "8x6"\ndisplay = ":0"', "size can't be given with display; remove one"),
        ("max_files_mib = 10.000", "max_files_mib must be an integer; write it in digits alone, with no point"),
        ('max_memory_mib = "4 GiB"', "max_memory_mib must be an integer; write it in digits alone, with no quotes"),
        ("max_threads = 4,096", "column 16); write a number in digits alone, with no unit or comma"),
        ("max_threads =\N{NO-BREAK SPACE}9", "replace the no-break space there"),
        ("```toml", "remove the lines of ```"),
        ("[sandbox]\nmax_threads = 9", "sandbox.max_threads is not a known field; move it above the first [table]"),
        ("[sandbox]\nports = 8000", "sandbox.ports must be an array; write its items between [ and ]"),
        ('[sandbox]\nnetwork = "off"', "sandbox.network must be a boolean; write true or false"),
        ("[sandbox]\nnetwork = False", "write true or false, in lower case"),
        ('seed = "nowhere"', "which isn't a folder"),
        ("settings.queue_wait = 1", "settings.queue_wait is not a known field; did you mean queue_wait_s?"),
        ("recording.max_fsp = 1", "recording.max_fsp is not a known field; did you mean max_fps?"),
        ('apps = ["chromum"]', "apps[0]: there is no app 'chromum'; did you mean chromium?"),
        ('apps = ["mail", "./mail"]', "apps[1] lists ./mail again"),
        ('apps = [{ app = "mail", settings.port = "25" }]', "apps[0].settings.port must be an integer"),
    ],
)
def test_a_mistake_in_a_computers_file_names_its_file_key_and_cure(make_app, tmp_path, text, expected):
    make_app(MAIL)
    file = tmp_path / "computer.toml"
    file.write_text(text)
    message = refusal(lambda: Desktop(config=file).load_apps())
    assert message.startswith(str(file))
    assert expected in message


def test_apps_that_clash_are_refused(make_app):
    one, two = (make_app("install.ports = [8000]", name) for name in ("one", "two"))
    assert "install.ports shares 8000 with one" in refusal(Desktop(apps=[one, two]).load_apps)
    assert "name is also that of" in refusal(Desktop(apps=[one, make_app('name = "one"')]).load_apps)
    assert "did you mean one?" in refusal(Desktop(apps=[one], app_settings={"onee": {}}).load_apps)


def test_a_folder_that_the_sessions_user_cannot_read_is_refused_with_the_cure(make_app):
    folder = make_app(MAIL)
    folder.chmod(0o700)
    stranger = User("stranger", os.getuid() + 1, os.getgid() + 1)
    assert f"deskspec app install --copy {folder}" in refusal(Desktop(apps=[folder]).load_apps, stranger)


def test_up_reads_the_file_and_its_flags_win(tmp_path):
    file = tmp_path / "computer.toml"
    file.write_text('driver = "tests.support.fake_driver:FakeDriver"\nname = "from-file"\nopen = true\nport = 1')
    with started("--config", file) as up:
        card = httpx.get(up.info.url + core.CARD_PATH).json()
        assert card["name"] == "from-file"
        assert not up.info.url.endswith(":1")


def test_up_reports_a_bad_setting_in_one_line(make_app):
    env = {"AGENTENV_APP_SETTINGS": '{"mail": {"prot": 1}}'}
    result = deskspec("up", "--port", "0", "--app", make_app(MAIL), env=env, timeout_s=30)
    assert result.returncode == 2
    assert result.stderr.endswith(": mail.prot is not a known field; did you mean port?\n")
    assert result.stderr.count("\n") == 1


def test_two_services_cannot_share_a_name(make_app):
    folder = make_app('[[install.services]]\nname = "db"\ncommand = ["true"]\n' * 2)
    assert "install.services[1].name is also that of an earlier service" in refusal(load_app, folder)
