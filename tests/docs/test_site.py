"""The docs build as a site, and a broken link fails the build."""

import shutil
import subprocess

import pytest

from tests.support.command import CHECKOUT

pytestmark = pytest.mark.slow


def build(*arguments):
    return subprocess.run([CHECKOUT / "scripts/docs", *arguments], capture_output=True, text=True)


def test_every_link_and_anchor_leads_somewhere(tmp_path):
    built = build("--site-dir", tmp_path)

    assert built.returncode == 0, built.stderr
    assert 'href="../source/examples/shop/task.py.html"' in (tmp_path / "start/tasks.html").read_text()
    assert "Desktop" in (tmp_path / "source/examples/shop/task.py.html").read_text()


def test_a_missing_page_anchor_or_source_file_fails_the_build(tmp_path):
    for folder in ("docs", "scripts"):
        (tmp_path / folder).mkdir()
    shutil.copy(CHECKOUT / "scripts/docs_hooks.py", tmp_path / "scripts")
    (tmp_path / "mkdocs.yml").write_text(f"INHERIT: {CHECKOUT / 'mkdocs.yml'}\nnav: [index.md]\nwatch: []\n")
    links = ["gone.md", "#no-such-heading", "../gone.py"]
    (tmp_path / "docs/index.md").write_text("".join(f"[link]({link})\n" for link in links))

    built = build("--config-file", tmp_path / "mkdocs.yml")

    assert built.returncode != 0
    warnings = [line for line in built.stderr.splitlines() if line.startswith("WARNING")]
    assert [link for link in links if not any(link in warning for warning in warnings)] == [], built.stderr
