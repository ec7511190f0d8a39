"""What the parts of the benchmark share: the fleet, the rival and the tray."""

import random
import shutil

from bench import mixed
from bench.fleet import Fleet
from bench.measure import command
from rig.world import HOME, processes

OTHER = {"idle": "working", "working": "idle"}
chance = random.Random(0)


def fleet(live=50, old=2000, size=2 << 20, home=HOME):
    return Fleet(home).build(live, old, size)


def mixed_fleet(live, old, size=2 << 20):
    """A third of each on every runtime, in the same projects."""
    entries = fleet(live - 2 * (live // 3), old - 2 * (old // 3), size)
    for make in (mixed.codex, mixed.pi):
        for index in range(old // 3):
            make(entries[index % len(entries)]["cwd"], 12000, live=False)
        for entry in entries[: live // 3]:
            make(entry["cwd"], size, live=True)


def abtop(*arguments):
    """With `claude` off its PATH, since it would otherwise ask a model for titles."""
    return ["env", "PATH=/usr/bin:/bin", shutil.which("abtop"), *arguments]


def tray_item():
    name = (
        f"org.kde.StatusNotifierItem-{next(each['pid'] for each in processes() if each['name'] == 'turnminder-tray')}-1"
    )
    return command(
        "dbus-send",
        "--session",
        "--print-reply",
        f"--dest={name}",
        "/StatusNotifierItem",
        "org.kde.StatusNotifierItem.Activate",
        "int32:0",
        "int32:0",
    )
