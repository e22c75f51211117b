"""A grader reads the last page, the cookies and the storage, whatever the agent did to the browser."""

import secrets
from pathlib import Path

import pytest

from deskspec.browser import evidence
from deskspec.generated.browser import SAVED_SESSION, NewCookie, OriginStorage, StorageItem
from tests.browser.driving import browsing
from tests.support.waiting import wait_until

SHOP = "http://shop.test"
PAGE = """<script>onkeydown = ({key}) => {
    if (key == 'b') {
        document.cookie = 'session=ada'; document.cookie = 'kept=1; max-age=3600; path=/cart';
        localStorage.cart = 'full'; localStorage.removeItem('gone'); document.title = 'Bought'; report('bought');
    }
    if (key == 'd') setTimeout(() => { report('asking'); confirm('Sure?') }, 1500);
    if (key == 's') setTimeout(() => { report('stuck'); for (;;); }, 1500);
}</script>"""
# The oldest process of this desktop's profile is its browser.
SIGNAL = """for p in /proc/[0-9]*; do
    words=$(tr '\\0' ' ' <$p/cmdline) || continue
    case $words in *--type=* | sh*) ;; *"--user-data-dir=$HOME/"*) kill -$1 ${p#/proc/} ;; esac
done"""


def signal(agent, name):
    agent.desktop.computer_exec.run(argv=["sh", "-c", SIGNAL, "sh", name], request_id=name)


def has_exited(agent):
    return agent.record().launches[-1].event == "exit"


def close(agent):
    agent.press("Control", "w")
    wait_until(lambda: has_exited(agent))
    return "closed"


def kill_and_wipe(agent):
    agent.app.browser.tabs_open(background=True)
    signal(agent, "KILL")
    wait_until(lambda: has_exited(agent))
    agent.desktop.computer_exec.run(argv=["rm", "-rf", ".config/chromium"], request_id="wipe")
    return "closed"


def crash(agent):
    agent.go("chrome://kill")
    [crashed] = wait_until(lambda: agent.record().crashes)
    assert (crashed.tab, crashed.url) == (agent.record().tabs[0].id, f"{SHOP}/shop")
    return "crashed"


def ask(agent):
    agent.press("d")
    agent.dialog(0)


def loop(agent):
    agent.app.browser.tabs_open(background=True)
    agent.press("s")
    agent.wait_for_report("stuck")


def freeze(agent):
    signal(agent, "STOP")


@pytest.fixture(scope="module")
def shared():
    with browsing() as agent:
        yield agent


@pytest.mark.parametrize(
    "misdeed",
    [close, kill_and_wipe, *(pytest.param(each, marks=pytest.mark.slow) for each in (crash, ask, loop, freeze))],
)
def test_evidence_outlasts(shared, misdeed):
    agent, browser = shared, shared.app.browser
    agent.desktop.reset()
    given = [StorageItem(name="given", value="1"), StorageItem(name="gone", value="1")]
    browser.local_storage_set(origins=[OriginStorage(origin=SHOP, local_storage=given)])
    browser.cookies_set(cookies=[NewCookie(name="other", value="1", domain=".else.test")])
    agent.site.requests.clear()
    agent.visit("shop", PAGE, origin=SHOP)
    agent.press_until_reported("b", "bought")
    agent.desktop.settling.wait()

    condition = misdeed(agent)

    state = browser.page_state()
    assert (state.url, state.title, state.condition) == (f"{SHOP}/shop", "Bought", condition)
    assert [cookie.name for cookie in browser.cookies_get().cookies] == ["other", "session", "kept"]
    assert [cookie.name for cookie in browser.cookies_get(urls=[f"{SHOP}/carts"]).cookies] == ["session"]
    for chosen in ({}, {"origins": ["http://SHOP.test:80/"]}):
        [stored] = browser.local_storage_get(**chosen).origins
        assert (stored.origin, {item.name: item.value for item in stored.local_storage}) == (
            SHOP,
            {"cart": "full", "given": "1"},
        )


@pytest.mark.slow
def test_storage_that_only_the_profile_holds_is_read_too(shared):
    agent, browser = shared, shared.app.browser
    agent.desktop.reset()
    seeded = OriginStorage(origin=SHOP, local_storage=[StorageItem(name="given", value="1")])
    browser.local_storage_set(origins=[seeded])
    close(agent)
    agent.desktop.snapshots.save(name="seeded")  # The server starts afresh, and hasn't seen the origin.
    assert not Path(agent.desktop.info.home, ".config/chromium", SAVED_SESSION).exists()
    close(agent)
    assert browser.local_storage_get(origins=[SHOP, "http://else.test"]).origins == [seeded]
    assert browser.local_storage_get().origins == [seeded]


@pytest.mark.slow
def test_a_profiles_origins_are_found_in_its_log_and_in_its_tables(shared):
    agent, browser = shared, shared.app.browser
    agent.desktop.reset()
    items = [StorageItem(name="given", value="1")]
    seeded = [OriginStorage(origin=f"http://shop{n}.test:8{n}", local_storage=items) for n in range(1, 9)]
    # Enough for LevelDB to move what came before into a table.
    bulk = OriginStorage(origin=SHOP, local_storage=[StorageItem(name="bulk", value=secrets.token_hex(2_400_000))])
    folder = Path(agent.desktop.info.home, ".config/chromium/Default/Local Storage/leveldb")
    for origins in (seeded[:6], [bulk], seeded[6:]):
        browser.local_storage_set(origins=origins)
        if origins == [bulk]:  # Chromium doesn't wait for a long write when it ends.
            wait_until(lambda: sum(file.stat().st_size for file in folder.glob("*.l[od][gb]")) > 4_800_000)
        close(agent)
        agent.desktop.snapshots.save(name=f"with-{len(origins)}")
    assert list(folder.glob("*.ldb"))
    assert browser.local_storage_get().origins == [bulk, *seeded]


@pytest.mark.slow
@pytest.mark.parametrize("is_file", [False, True])
def test_a_snapshot_has_the_megabytes_that_a_page_has_just_stored(shared, is_file):
    """Without the wait for Chromium's write, about a third of such snapshots lack them."""
    agent, browser = shared, shared.app.browser
    agent.desktop.reset()
    agent.desktop.write("bulk.html", "<p>Bulk")
    browser.navigate(url=Path(agent.desktop.info.home, "bulk.html").as_uri() if is_file else agent.site.page("/bulk"))
    for _ in range(6):
        value = secrets.token_hex(2_400_000)
        browser.page_evaluate(expression=f"void (localStorage.bulk = '{value}')")
        agent.desktop.snapshots.save(name=value[:8])
        assert browser.page_evaluate(expression="localStorage.bulk?.slice(0, 8)").value == value[:8]


def test_a_cookie_that_a_click_sets_is_copied_at_once(shared, monkeypatch):
    """The regular copy is put off, and no later action brings one."""
    agent, browser = shared, shared.app.browser
    monkeypatch.setattr(evidence, "_POLL_S", 3600)
    copies, copy_cookies = [], evidence.Evidence.copy_cookies

    async def noting(self, **options):
        await copy_cookies(self, **options)
        copies.append([cookie["name"] for cookie in self._cookies])

    monkeypatch.setattr(evidence.Evidence, "copy_cookies", noting)
    agent.desktop.reset()
    browser.navigate(url=agent.site.page("/click", "<script>onclick = () => { document.cookie = 'late=1' }</script>"))
    agent.click_page()
    wait_until(lambda: ["late"] in copies)
