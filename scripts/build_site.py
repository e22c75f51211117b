"""Builds the docs with zensical, from the checkout's root: `build_site.py [FOLDER]`. scripts/docs runs it.

The docs link to code by relative paths, such as `../../examples/shop/task.py`, which work in a clone. A site holds only
its own pages. So it is built from a copy of docs/, in which each such file or folder has a page under `source/`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_CHECKOUT = Path.cwd().resolve()
_DOCS = _CHECKOUT / "docs"
_LINK = re.compile(r"(?<=\]\()[\w./-]+(?=(#[^)\s]*)?\))")
_UNSEARCHED = "---\nsearch: {exclude: true}\n---\n\n"


def main(out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        shutil.copytree(_DOCS, project / "docs")
        shutil.copy(_CHECKOUT / "mkdocs.yml", project)
        _write_pages(project / "docs")
        if subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=project).returncode:
            sys.exit(1)
        shutil.copytree(project / "site", out, dirs_exist_ok=True)
    print(f"The site starts at {out / 'index.html'}")


def _write_pages(site: Path) -> None:
    """Write each page of docs/, and one for all that they lead to outside it, with links that work on the site."""
    sources = list(_DOCS.rglob("*.md"))

    def on_site(link: re.Match[str]) -> str:
        target = (source.parent / link[0]).resolve()
        if not (target.exists() and target.is_relative_to(_CHECKOUT)):
            sys.exit(f"{source.relative_to(_CHECKOUT)}: the link to {link[0]} leads nowhere")
        if not target.is_relative_to(_DOCS) and target not in sources:
            sources.append(target)
        return os.path.relpath(_site_path(target), _site_path(source).parent)

    for source in sources:  # The list grows as links are found.
        title = f"{_UNSEARCHED}# {source.relative_to(_CHECKOUT)}\n\n"
        if source.is_dir():
            names = sorted(entry.name for entry in source.iterdir() if not entry.name.startswith((".", "__")))
            markdown = title + _LINK.sub(on_site, "".join(f"- [`{name}`]({source.name}/{name})\n" for name in names))
        elif _is_prose(source):
            markdown = _LINK.sub(on_site, source.read_text(encoding="utf-8"))
        else:
            markdown = f"{title}````{source.suffix[1:] or 'text'}\n{source.read_text(encoding='utf-8')}\n````\n"
        page = site / _site_path(source)
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(_unescape_bars(markdown), encoding="utf-8")


def _is_prose(path: Path) -> bool:
    """Whether a file is shown as a page, and not as code."""
    return path.suffix == ".md" and (path.is_relative_to(_DOCS) or path.parent == _CHECKOUT)


def _site_path(path: Path) -> Path:
    if path.is_relative_to(_DOCS):
        return path.relative_to(_DOCS)
    return Path("source", f"{path.relative_to(_CHECKOUT)}{'' if _is_prose(path) else '.md'}")


def _unescape_bars(markdown: str) -> str:
    """In a table, GitHub needs a backslash before a bar even in code. The site would show that backslash."""

    def in_row(row: re.Match[str]) -> str:
        return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0])

    return re.sub(r"^\|.*", in_row, markdown, flags=re.MULTILINE)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "site"))
