"""CPU, memory and the time to open the window, at rest, under load and over a long run."""

import os
import statistics
import time

from bench.fleet import Transcript, flip
from bench.measure import Lines, cpu_percent, pss, report
from bench.scene import OTHER, abtop, fleet, tray_item
from rig.desktop import start_tray, windows
from rig.terminals import tmux
from rig.window import Window
from rig.world import DATA, until


def time_openings(window, label, count=9):
    """From the tray's Activate to the first frame with rows in it, which the page marks."""
    click, times = tray_item(), []
    for _ in range(count):
        click()
        until("no window", lambda: not windows())
        time.sleep(1)
        began = time.time() * 1000
        click()
        time.sleep(1.5)
        window.attach()
        times.append(
            window.script('return performance.timeOrigin + performance.getEntriesByName("listed")[0].startTime') - began
        )
    report(f"{label}: tray click to painted list, median of {count}", statistics.median(times), "ms")


def cost():
    entries, watch, app = fleet(), Lines("turnminder", "watch", "--json"), start_tray()
    rival = int(tmux("new-session", "-dP", "-F", "#{pane_pid}", "-x", 200, "-y", 60, *abtop()))
    time.sleep(5)
    names, pids = ("watch", "the tray app", "abtop"), (watch.process.pid, app.pid, rival)
    for name, pid, share in zip(names, pids, cpu_percent(pids, lambda: time.sleep(30)), strict=True):
        report(f"idle CPU of {name}", share, "% of a core")
        report(
            f"memory of {name}",
            statistics.median(until("its memory", lambda pid=pid: try_pss(pid)) for _ in range(5)),
            "MiB",
        )
    tmux("kill-server")

    def write():
        writers = [Transcript.resume(entry, time.time()) for entry in entries[4::5]]
        for _ in range(200):
            for writer, entry in zip(writers, entries[4::5], strict=True):
                if not writer.lines:
                    writer.clock = time.time()
                    writer.read(2500)
                with open(entry["transcript"], "a") as file:
                    file.write(writer.lines.pop(0))
                time.sleep(0.0048)

    for name, share in zip(names, cpu_percent(pids[:2], write), strict=False):
        report(f"ten agents writing 20 lines a second each: CPU of {name}", share, "% of a core")
    click = tray_item()
    for state in (windows, lambda: not windows()):
        click()
        until("the window", state)
        time.sleep(4)
    report("memory of the tray app after its window has closed", pss(app.pid), "MiB")
    app.terminate()
    app.wait()
    time_openings(Window(), "50 live")


def try_pss(pid):
    """abtop's children come and go."""
    try:
        return pss(pid)
    except (OSError, IndexError):
        return None


def cost_large():
    fleet(500, 20000)
    watch = Lines("turnminder", "watch", "--json")
    watch.after(0, "fleet")
    time.sleep(1)
    report("500 live: memory of watch", pss(watch.process.pid), "MiB")
    watch.process.terminate()
    time_openings(Window(), "500 live")


def soak():
    """100,000 changes and 1,000 window openings, with the gauges read after each fifth. SOAK=0.1 does a tenth."""
    entries, app, share = fleet(50, 0, 20000), start_tray(), float(os.environ.get("SOAK", 1))
    click = tray_item()
    for fifth in range(1, 6):
        for _ in range(int(200 * share)):
            click()
            until("the window", windows)
            for entry in entries * 2:
                flip(entry, OTHER[entry["state"]])
            click()
            until("no window", lambda: not windows())
        time.sleep(3)
        report(f"soak {fifth}/5: memory of the tray app", pss(app.pid), "MiB")
        report(f"soak {fifth}/5: its descriptors", len(os.listdir(f"/proc/{app.pid}/fd")), "")
        report(f"soak {fifth}/5: the store", sum(path.stat().st_size for path in DATA.glob("store.*")) / 2**20, "MiB")
