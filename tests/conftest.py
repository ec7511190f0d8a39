"""Every test runs in a seal of its own: pytest starts itself again inside one, for that test alone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rig.world import World

SEALED = "TURNMINDER_SEALED" in os.environ
BIN = Path(__file__).parent / "bin"
KILLS = int(os.environ.get("KILLS", 60))
PATIENCE = 400 + KILLS


class InSeal(pytest.Item):
    def __init__(self, *, test, **options):
        super().__init__(**options)
        desktop = test.get_closest_marker("desktop")
        without = desktop and f"DESKTOP_WITHOUT={desktop.kwargs.get('without', '')}"
        self.wrapper = [BIN / "sealed", f"KILLS={KILLS}", *([without, BIN / "desktop"] if desktop else [])]

    def runtest(self):
        inner = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "-p",
            "no:xdist",
            "--tb=short",
            self.nodeid,
        ]
        done = subprocess.run(
            ["timeout", "--kill-after=5", str(PATIENCE), *self.wrapper, *inner],
            cwd=self.config.rootpath,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if done.returncode != 0 or "1 passed" not in done.stdout:
            pytest.fail(f"exit status {done.returncode}\n{done.stdout[-8000:]}", pytrace=False)

    def reportinfo(self):
        return self.path, None, self.name


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    if not SEALED:
        items[:] = [InSeal.from_parent(item.parent, name=item.name, test=item) for item in items]


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main():
    status = yield
    # Python can crash as it shuts down around the mocks' threads, which the seal ends anyway.
    if SEALED:
        sys.stdout.flush()
        os._exit(status)
    return status


@pytest.fixture
def world():
    assert SEALED
    return World()
