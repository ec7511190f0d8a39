"""From a change on disk to each display, here and over SSH."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.fleet import flip
from bench.measure import Lines, report, report_delays
from bench.scene import OTHER, abtop, chance, fleet
from rig.host import Host
from rig.terminals import tmux
from rig.window import Window
from rig.world import HOME, until


def flips(entries, count, *observers):
    """Starts and ends turns at random moments, and gives each observer's delays."""
    delays = [[] for _ in observers]
    for _ in range(count):
        time.sleep(chance.uniform(0.15, 0.3))
        entry = chance.choice(entries)
        began = flip(entry, OTHER[entry["state"]])
        for found, observer in zip(delays, observers, strict=True):
            found.append(observer(entry, began))
    return delays


def in_watch(watch):
    return lambda entry, began: watch.after(
        began, '"event":"agent"', entry["session"], f'"activity":"{entry["state"]}"'
    )


def in_page(window):
    window.script("""window.changes = [];
        const note = () => requestAnimationFrame(() => changes.push(Date.now()));
        new MutationObserver(note).observe(document.querySelector("h1"), {subtree: true, characterData: true, childList: true});""")

    def delay(_, began):
        wall = (time.time() - (time.monotonic() - began)) * 1000
        time.sleep(0.1)
        return (
            until("the page", lambda: window.script("return changes.find((at) => at >= arguments[0])", int(wall)))
            - wall
        )

    return delay


def delay():
    entries, watch = fleet(), Lines("turnminder", "watch", "--json")
    window = Window()
    signals = Lines("dbus-monitor", "--session", "member='NewToolTip'")
    time.sleep(1)
    delays = flips(entries, 100, in_watch(watch), lambda _, began: signals.after(began, "NewToolTip"), in_page(window))
    ours = report_delays("change to watch", delays[0])
    report_delays("change to the tray's D-Bus signal", delays[1])
    report_delays("change to the open page", delays[2])
    window.app.terminate()

    pane = tmux("new-session", "-dP", "-F", "#{pane_id}", "-x", 200, "-y", 200, *abtop()).strip()

    def working():
        return len(re.findall(r"◉ Think|● Exec|● Work", tmux("capture-pane", "-p", "-t", pane)))

    theirs = []
    until("abtop's list", working)
    for entry in [entry for entry in entries if entry["state"] == "idle"][:12]:
        time.sleep(chance.uniform(0, 2))
        before, began = working(), flip(entry, "working")
        until("abtop", lambda before=before: working() > before)
        theirs.append((time.monotonic() - began) * 1000)
    report(
        f"change to abtop's screen, median of 12, {statistics.median(theirs) / ours:.0f} times ours",
        statistics.median(theirs),
        "ms",
    )


def hosts():
    """Each host has a process table of its own, so that it sees its own 50 agents."""
    (HOME / "bin").mkdir()
    inside = f"cd {Path.cwd()} && {sys.executable} -m bench.run host"
    (HOME / "bin/turnminder").write_text(
        f"#!/bin/sh\nexec unshare --pid --fork --mount-proc --kill-child sh -c '{inside}'\n"
    )
    (HOME / "bin/turnminder").chmod(0o755)
    names = [f"host{index}" for index in range(20)]
    for name in names:
        Host(name, PATH=f"{HOME}/bin:/usr/bin:/bin", PROGRAM=shutil.which("turnminder"), TURNMINDER_SEALED=1)
    (HOME / ".config/turnminder").mkdir(parents=True)
    (HOME / ".config/turnminder/config.toml").write_text(f"hosts = {json.dumps(names)}")
    window = Window()
    window.until("1,000 agents", lambda: "800" in window.texts("h1")[0])
    time.sleep(1)
    entries = [entry for name in names for entry in json.loads((HOME / name / "fleet.json").read_text())]
    report_delays("20 hosts of 50 agents on loopback: change to the open page", flips(entries, 100, in_page(window))[0])


def host():
    entries = fleet(50, 0, 20000)
    (HOME / "fleet.json").write_text(json.dumps(entries))
    # Real hosts have cores of their own. These share ours, so their periodic sweeps must not fall together.
    time.sleep(int(HOME.name.removeprefix("host")) / 4)
    subprocess.run([os.environ["PROGRAM"], "serve"])
