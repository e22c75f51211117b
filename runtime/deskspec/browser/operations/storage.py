"""Local storage, reached through a hidden page whose requests never leave the browser."""

import asyncio
import contextlib
import json
import secrets
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any

from deskspec._util.text import valid_text
from deskspec.browser.control import Browser
from deskspec.browser.devtools import DevTools, DevToolsError, Event
from deskspec.browser.operations.errors import coded_errors
from deskspec.contract import Applied
from deskspec.generated.browser import OriginStorage, StorageItem
from deskspec.generated.core import InvalidArgumentError

# Object.entries would skip an item with a name such as "length".
_READ = """() => Array.from({length: localStorage.length}, (_, index) => localStorage.key(index))
    .map(name => [name.toWellFormed(), localStorage.getItem(name).toWellFormed()])"""
_WRITE = """items => {
    const before = items.map(([name]) => [name, localStorage.getItem(name)]);
    try {
        for (const [name, value] of items) localStorage.setItem(name, value);
    } catch (error) {
        for (const [name] of before) localStorage.removeItem(name);
        for (const [name, value] of before) if (value !== null) localStorage.setItem(name, value);
        throw error;
    }
}"""
_CLEAR = "() => localStorage.clear()"
_READ_S = 10.0  # For one origin. The storage has a process of its own, which may be stopped.
_WRITE_DELAY_S = 1.0  # The browser begins a write this long after a change, or after the end of the last write.
_EMPTY_PAGE = {"responseCode": 200, "responseHeaders": [{"name": "Content-Type", "value": "text/html"}], "body": ""}
_NO_PAGE = {"errorReason": "ConnectionRefused"}


class LocalStorage:
    """Reads and writes local storage. By default a call covers each origin that was stored, shown or `set`."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser

    async def get(self, origins: Sequence[str] | None = None) -> list[OriginStorage]:
        copy = self._browser.storage
        async with self._storage_page() as page:
            chosen, found = await self._chosen(page, origins), {}
            for origin in chosen:
                try:
                    async with asyncio.timeout(_READ_S):
                        copy.replace(origin, await page.run_at(origin, _READ))
                except InvalidArgumentError:
                    # The agent can block a site's storage in the browser's settings, which must not fail a grader.
                    if origin not in copy.items and not page.has_arrived:
                        raise
                found[origin] = copy.items.get(origin, {})
        return _listed(found) + self._incognito(None if origins is None else chosen)

    def copied(self, origins: Sequence[str] | None = None) -> list[OriginStorage]:
        """`get`, from the server's own copy."""
        items = self._browser.storage.items
        chosen = [*map(normalised_origin, sorted(items) if origins is None else origins)]
        found = {origin: items.get(origin, {}) for origin in chosen}
        return _listed(found) + self._incognito(None if origins is None else chosen)

    def _incognito(self, origins: Sequence[str] | None) -> list[OriginStorage]:
        """No hidden page can be opened there. The copy is whole, since such a window starts with nothing."""
        items = self._browser.incognito.storage.items
        found = {origin: items.get(origin, {}) for origin in (sorted(items) if origins is None else origins)}
        return [entry.model_copy(update={"incognito": True}) for entry in _listed(found)]

    async def set(self, origins: Sequence[OriginStorage]) -> None:
        async with self._storage_page() as page:
            spelt = await page.spell([entry.origin for entry in origins])
            for origin, entry in zip(spelt, origins, strict=True):
                await page.run_at(origin, _WRITE, [[item.name, item.value] for item in entry.local_storage])
                page.applied = "yes"
                self._browser.origins.note(origin)
                self._browser.storage.replace(origin, await page.run(origin, _READ))

    async def clear(self, origins: Sequence[str] | None = None) -> list[str]:
        async with self._storage_page() as page:
            chosen = await self._chosen(page, origins)
            for origin in chosen:
                await page.run_at(origin, _CLEAR)
                page.applied = "yes"
                self._browser.storage.replace(origin, ())
        return chosen

    async def until_written(self) -> None:
        """Wait until what was stored is in the profile. A browser that ends doesn't wait for a long write.

        Our copy can't tell whether one is due: it lags, and lacks `file:` pages and frames inside other sites.
        """
        await self._after_write()
        await asyncio.sleep(_WRITE_DELAY_S)
        await self._after_write()

    async def _after_write(self) -> None:
        """The database does one thing at a time, so an origin that isn't cached is read after the write under way."""
        await self.get([f"http://{secrets.token_hex(8)}.invalid"])

    async def _chosen(self, page: "_StoragePage", origins: Sequence[str] | None) -> list[str]:
        if origins is not None:
            return list(dict.fromkeys(await page.spell(origins)))
        return sorted({*self._browser.origins, *(each for each, items in self._browser.storage.items.items() if items)})

    @contextlib.asynccontextmanager
    async def _storage_page(self) -> AsyncIterator["_StoragePage"]:
        devtools = self._browser.devtools
        async with coded_errors(self._browser), self._browser.hidden_page() as session:
            page = _StoragePage(devtools, session)
            with devtools.listening(page.serve):
                await page.intercept_requests()
                yield page


def _listed(found: Mapping[str, Mapping[str, str]]) -> list[OriginStorage]:
    return [
        OriginStorage(
            origin=origin,
            local_storage=[StorageItem(name=valid_text(name), value=valid_text(items[name])) for name in sorted(items)],
        )
        for origin, items in found.items()
        if items
    ]


def normalised_origin(origin: str) -> str:
    """As the browser writes it."""
    scheme, _, place = origin.lower().removesuffix("/").partition("://")
    with contextlib.suppress(UnicodeError):
        place = place.encode("idna").decode()
    return f"{scheme}://{place.removesuffix(':443' if scheme == 'https' else ':80')}"


class _StoragePage:
    """A hidden page to which every site is an empty page. `applied` is what its refusals say."""

    def __init__(self, devtools: DevTools, session: str) -> None:
        self.applied: Applied = "no"
        self._devtools, self._session = devtools, session
        self._url = ""
        self.has_arrived = False

    async def intercept_requests(self) -> None:
        # A site's service worker would otherwise answer first, with the site's own scripts.
        await self._call("Network.enable")
        await self._call("Network.setBypassServiceWorker", bypass=True)
        await self._call("Fetch.enable")

    def serve(self, event: Event) -> None:
        if event.session == self._session and event.method == "Fetch.requestPaused":
            # The browser may try https in place of http, and falls back if that fails.
            is_wanted = event.params["request"]["url"] == self._url
            method, answer = ("Fetch.fulfillRequest", _EMPTY_PAGE) if is_wanted else ("Fetch.failRequest", _NO_PAGE)
            self._devtools.send(method, {"requestId": event.params["requestId"], **answer}, session=self._session)

    async def spell(self, origins: Iterable[str]) -> list[str]:
        """Each as the browser writes it, so that a bad one is refused before any is touched."""
        return [await self.run(origin, "origin => new URL(origin).origin", origin) for origin in origins]

    async def run_at(self, origin: str, function: str, argument: object = None) -> Any:
        self._url, self.has_arrived = f"{origin}/", False
        try:
            fault = (await self._call("Page.navigate", url=self._url)).get("errorText")
        except DevToolsError as error:
            fault = error.reason
        if fault:
            raise self._refusal(origin, fault)
        self.has_arrived = True
        return await self.run(origin, function, argument)

    async def run(self, origin: str, function: str, argument: object = None) -> Any:
        expression = f"({function})({json.dumps(argument)})"
        answer = await self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in answer:
            raise self._refusal(origin, answer["result"].get("description", "it failed").splitlines()[0][:200])
        return answer["result"].get("value")

    async def _call(self, method: str, **params: object) -> dict[str, Any]:
        return await self._devtools.call(method, params, session=self._session)

    def _refusal(self, origin: str, reason: str) -> InvalidArgumentError:
        return InvalidArgumentError(f"origins: {origin[:200]!r} can't be used: {reason}", applied=self.applied)
