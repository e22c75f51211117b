"""docs/api.md lists the promises, so a name can't be added or dropped by accident."""

import importlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
ROWS = re.findall(r"^\| `(deskspec[.\w]+)` \|.*\| (.*) \|$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
LISTED = {module: re.findall(r"`(\w+)`", names) for module, names in ROWS}


def test_every_package_is_listed():
    packages = {path.parent.name for path in ROOT.glob("runtime/deskspec/*/__init__.py")}
    internal = {"_util", "atspi", "elements", "frameworks", "headless", "suites", "viewer"}
    assert {f"deskspec.{name}" for name in packages - internal} <= LISTED.keys()


def test_the_listed_names_are_the_exported_ones():
    modules = {name: importlib.import_module(name) for name in LISTED if name != "deskspec.fleet.ray"}
    assert {name: module.__all__ for name, module in modules.items()} == {name: LISTED[name] for name in modules}
    assert [name for module in modules.values() for name in module.__all__ if not hasattr(module, name)] == []
