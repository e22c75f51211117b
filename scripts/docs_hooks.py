"""MkDocs hooks that give the site a page for each file or folder of the checkout that the docs link to.

The docs use plain relative links, such as `../../examples/shop/task.py`, which work in a clone. A site holds only
docs/, so each such target becomes a page under `source/`, and the link is pointed at it. A target that doesn't exist
gets no page, and so fails the strict build.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

_SOURCE = "source"
_LINK = re.compile(r"(?<=\]\()[\w./-]+(?=(#[^)\s]*)?\))")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    docs = Path(config.docs_dir)
    unread = [(docs / page.src_uri, page.content_string) for page in files.documentation_pages()]
    while unread:
        path, markdown = unread.pop()
        for link in _LINK.finditer(markdown):
            target = (path.parent / link[0]).resolve()
            uri = _uri(target, docs)
            if target.exists() and not target.is_relative_to(docs) and not files.get_file_from_path(uri):
                content = _as_markdown(target, docs.parent)
                files.append(File.generated(config, uri, content=content))
                unread.append((target, content if target.is_dir() or _is_prose(target, docs.parent) else ""))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    docs, uri = Path(config.docs_dir), Path(page.file.src_uri)
    folder = docs / uri.parent
    if uri.is_relative_to(_SOURCE):
        folder = docs.parent / uri.parent.relative_to(_SOURCE)
        page.meta["search"] = {"exclude": folder != docs.parent}

    def on_site(link: re.Match[str]) -> str:
        target = (folder / link[0]).resolve()
        return os.path.relpath(_uri(target, docs), uri.parent) if target.exists() else link[0]

    return _LINK.sub(on_site, markdown)


def on_page_content(html: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """A table's cell escapes a bar even in code. Python-Markdown, unlike GitHub, would show the backslash."""
    return re.sub(r"<td>.*?</td>", lambda cell: cell[0].replace(r"\|", "|"), html)


def _is_prose(path: Path, checkout: Path) -> bool:
    """Markdown in the checkout's own folder is shown as a page. Any other file is shown as code."""
    return path.suffix == ".md" and path.parent == checkout


def _uri(path: Path, docs: Path) -> str:
    """Where a path of the checkout is among the site's pages."""
    if path.is_relative_to(docs):
        return str(path.relative_to(docs))
    suffix = "" if _is_prose(path, docs.parent) else ".md"
    return f"{_SOURCE}/{os.path.relpath(path, docs.parent)}{suffix}"


def _as_markdown(path: Path, checkout: Path) -> str:
    title = f"# {path.relative_to(checkout)}\n\n"
    if path.is_dir():
        names = sorted(entry.name for entry in path.iterdir() if not entry.name.startswith((".", "__")))
        return title + "".join(f"- [`{name}`]({path.name}/{name})\n" for name in names)
    text = path.read_text(encoding="utf-8")
    return text if _is_prose(path, checkout) else f"{title}````{path.suffix[1:] or 'text'}\n{text}\n````\n"
