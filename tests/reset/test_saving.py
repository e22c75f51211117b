"""Snapshots beside programs that don't come back as they went."""

from pathlib import Path

import pytest

from bench.reactions.steps import declared_app
from deskspec.desktop import Desktop
from deskspec.generated.core import ResetFailedError
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder


@pytest.mark.slow
def test_calc_comes_back_with_its_document():
    command = ["localc", "--nologo", "--infilter=CSV:44,34,76", "{{home}}/Documents/sums.csv"]
    with declared_app(command, **{"class": "libreoffice-calc"}) as folder:
        seed = folder.parent / "seed"
        (seed / "Documents").mkdir(parents=True)
        (seed / "Documents/sums.csv").write_text("1,2\n")
        with Desktop(apps=[folder], seed=seed, keep_files=False) as desktop:
            for call in (desktop.snapshots.save, desktop.snapshots.restore):
                call(name="open")
                assert "sums.csv - LibreOffice Calc" in [window.title for window in desktop.windows.list().windows]


def test_a_save_from_which_the_desktop_does_not_come_back_leaves_nothing(tmp_path):
    with reachable_folder() as parent:
        app = parent / "fussy"
        app.mkdir()
        (app / "app.toml").write_text(
            '[launch]\ncommand = ["sh", "-c", "test ! -e $HOME/poison && exec sleep 600"]\n'
            'ready = { command = ["sh", "-c", "test ! -e $HOME/poison"] }\n'
        )
        with Desktop(driver=FakeDriver(), apps=[app], state=tmp_path / "state", keep_files=False) as desktop:
            good = desktop.snapshots.save(name="good")
            stored = sorted((tmp_path / "state/snapshots").rglob("*"))
            for name in ("good", "new"):
                Path(desktop.info.home, "poison").write_text("bad")
                with pytest.raises(ResetFailedError):
                    desktop.snapshots.save(name=name)
                assert desktop.snapshots.list().snapshots == [good]
                assert sorted((tmp_path / "state/snapshots").rglob("*")) == stored
                desktop.snapshots.restore(name="good")
