"""What differs once the browser has a window, through a real desktop and its typed client."""

import pytest

from deskspec.generated.browser import NewCookie, OriginStorage, StorageItem
from deskspec.generated.core import DeviceUnavailableError, InvalidArgumentError
from tests.browser.driving import browsing
from tests.support.waiting import wait_until


def test_a_task_is_set_up_and_graded_in_a_window():
    with browsing() as agent:
        browser, site = agent.app.browser, agent.site
        [start] = browser.tabs_list().tabs
        browser.cookies_set(cookies=[NewCookie(name="user", value="ada", domain="shop.test")])
        cart = OriginStorage(origin="http://shop.test", local_storage=[StorageItem(name="cart", value="42")])
        browser.local_storage_set(origins=[cart])
        assert [request for request in site.requests if "shop.test" in request.target] == []

        site.page("/shop", "<script>localStorage.paid = confirm(document.cookie + ' ' + localStorage.cart)</script>")
        shop = browser.tabs_open(url="http://shop.test/shop")
        state = browser.page_state()
        assert (shop.outcome, state.tab, state.dialog.message) == ("dialog", shop.tab, "user=ada 42")
        assert browser.local_storage_get(origins=[cart.origin]).origins == [cart]
        browser.dialog_answer(accept=True)
        paid = StorageItem(name="paid", value="true")
        wait_until(lambda: paid in browser.local_storage_get(origins=[cart.origin]).origins[0].local_storage)

        behind = browser.tabs_open(url=site.page("/behind"), background=True)
        assert browser.page_state().tab == shop.tab
        browser.tabs_activate(tab=behind.tab)
        assert browser.navigate(url=site.page("/next")).tab == behind.tab
        assert browser.history(direction="back").url == behind.url
        with pytest.raises(InvalidArgumentError, match="on a desktop"):
            browser.files_choose(paths=["a.txt"])

        for tab in (behind.tab, shop.tab, start.id):
            browser.tabs_close(tab=tab)
        assert [tab.closed_by for tab in agent.record().closed_tabs] == ["agentenv"] * 3
        with pytest.raises(DeviceUnavailableError):
            browser.navigate(url="about:blank")
