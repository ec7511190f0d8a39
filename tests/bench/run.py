"""The benchmark. Each part runs in a seal of its own, on a headless desktop. With no arguments, all but `soak` run."""

import json
import os
import random
import re
import resource
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench import mixed
from bench.fleet import FILLER, Fleet, Transcript, flip
from bench.measure import Lines, Mcp, command, cpu_percent, milliseconds, peak_memory, pss, report, report_delays
from rig.desktop import start_tray, windows
from rig.host import Host
from rig.terminals import tmux
from rig.window import Window
from rig.world import HOME, MODELS, RUNTIMES, World, processes, script, until

STATUS = ["turnminder", "status", "--json"]
DATA = HOME / ".local/share/turnminder"
OTHER = {"idle": "working", "working": "idle"}
chance = random.Random(0)


def fleet(live=50, old=2000, size=2 << 20, home=HOME):
    return Fleet(home).build(live, old, size)


def abtop(*arguments):
    """With `claude` off its PATH, since it would otherwise ask a model for titles."""
    return ["env", "PATH=/usr/bin:/bin", shutil.which("abtop"), *arguments]


def compare_status(label, count):
    assert len(json.loads(subprocess.check_output(STATUS))["agents"]) == count
    ours = report(f"{label}: status --json", milliseconds(command(*STATUS)), "ms")
    report(f"{label}: status --json, peak memory", peak_memory(*STATUS), "MiB")
    for name, rival in (("abtop --json", abtop("--json")), ("claude agents --json", ["claude", "agents", "--json"])):
        theirs = milliseconds(command(*rival), 5)
        report(f"{label}: {name}, {theirs / ours:.0f} times ours", theirs, "ms")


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


def snapshot():
    fleet()
    compare_status("50 live, 2,000 old", 50)


def snapshot_mixed():
    entries = fleet(17, 667)
    for make, live in ((mixed.codex, 17), (mixed.pi, 16)):
        for index in range(667):
            make(entries[index % 17]["cwd"], 12000, live=False)
        for entry in entries[:live]:
            make(entry["cwd"], 2 << 20, live=True)
    compare_status("50 live and 2,000 old of all three runtimes", 50)


def snapshot_large():
    fleet(500, 20000)
    compare_status("500 live, 20,000 old", 500)
    watch = Lines("turnminder", "watch", "--json")
    watch.after(0, "fleet")
    time.sleep(1)
    report("500 live: memory of watch", pss(watch.process.pid), "MiB")
    watch.process.terminate()
    time_openings(Window(), "500 live")


def huge_transcript():
    [entry] = fleet(1, 0)
    path = Path(entry["transcript"])
    small, lines = path.read_bytes(), Transcript.resume(entry, time.time())
    lines.bash(10)
    huge = (
        lines.lines[1]
        .replace('"tool_result","content":"', '"tool_result","content":"' + json.dumps(FILLER * 640)[1:-1])
        .encode()
    )
    for label, content in (
        ("2 MB", None),
        ("10 GB with a 43 MB line", huge + small),
        ("10 GB ending in that line", small + huge),
    ):
        if content:
            with open(path, "wb") as file:
                file.seek(10**10)  # a hole, which would take seconds to read all the same
                file.write(b"\n" + content)
        assert json.loads(subprocess.check_output(STATUS))["summary"]["idle"] == 1
        report(f"one transcript of {label}: status --json", milliseconds(command(*STATUS)), "ms")
        report(f"one transcript of {label}: peak memory", peak_memory(*STATUS), "MiB")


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


def helpers():
    world = World()
    for number, runtime in enumerate(RUNTIMES, 1):
        world.dispatch(runtime, "write made.txt", name=runtime)
        world.settled(number)
        keeper = next(each["pid"] for each in processes() if each["argv"][1:] == ["keeper", str(number)])
        report(f"memory of a keeper of {runtime}", pss(keeper) - pss(world.helper(number)["pid"]), "MiB")
    world.settings('sleep_after = "0"')
    until("sleep", lambda: all(agent["status"] == "asleep" for agent in world.run("status")["agents"]))
    time.sleep(4)
    report(
        "processes of three asleep helpers",
        sum(each["name"].startswith(("turnminder", *RUNTIMES)) for each in processes()),
        "",
    )

    added = []
    for index in range(15):
        began = time.time()
        job = script("claude", "say Hi.")
        agent = world.run(
            "helper",
            "dispatch",
            f"h{index}",
            job,
            "--runtime",
            "claude",
            "--model",
            MODELS["claude"],
            "--here",
            env=stamping(world),
        )
        returned, (spawned, ready) = time.time(), map(float, (HOME / "stamps").read_text().split())
        added.append((spawned - began + returned - ready) * 1000)
        world.settled(agent["helper"]["number"])
        world.run("helper", "finish", f"h{index}")
    report("dispatch --here, less the CLI's own start", statistics.median(added), "ms")

    def hook():
        asked = json.dumps(
            {"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "ls"}, "transcript_path": "/none"}
        )
        last, began = store.execute("select body from desk").fetchone(), time.perf_counter()
        process = subprocess.Popen(
            ["turnminder", "hook", "claude"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={**os.environ, "CLAUDE_PID": "1"},
        )
        process.stdin.write(asked.encode())
        process.stdin.close()
        while store.execute("select body from desk").fetchone() == last:
            time.sleep(0.0002)
        taken = (time.perf_counter() - began) * 1000
        process.wait()
        return taken

    store = sqlite3.connect(DATA / "store.sqlite")
    report("hook's start to its question in the store", statistics.median(hook() for _ in range(30)), "ms")


def stamping(world):
    """An environment whose `claude` is the real one, behind a script that notes its start and its last word of set-up."""
    (HOME / "bin").mkdir(exist_ok=True)
    note = f'[[ $line == *\'"request_id":"model"\'* ]] && echo $EPOCHREALTIME >> {HOME}/stamps'
    relay = f'while IFS= read -r line; do {note}; printf "%s\\n" "$line"; done'
    (HOME / "bin/claude").write_text(
        f'#!/bin/bash\necho $EPOCHREALTIME > {HOME}/stamps\nexec {shutil.which("claude")} "$@" > >({relay})\n'
    )
    (HOME / "bin/claude").chmod(0o755)
    return {**os.environ, "PATH": f"{HOME}/bin:{os.environ['PATH']}"}


def year():
    """A year of 50 helpers and 50 to-dos a day, and 30 days of 5,000 changes a day, beside the default fleet."""
    world = World()
    shutil.rmtree(HOME / ".claude")
    entries = fleet()
    world.run("todo", "add", "Tidy the parser")
    for number in range(1, 9):
        world.dispatch("codex", "say " + "The parser is tidy. " * 200, name=f"h{number}", flags=["--here"])
        world.settled(number)
    world.run("helper", "stop", "--all")
    with sqlite3.connect(DATA / "store.sqlite") as store:
        count = "with recursive n(i) as (select 100 union all select i + 1 from n where i < {}) "
        store.execute(
            count.format(18350)
            + "insert into helpers select i, 0, json_set(body, '$.number', i, '$.phase', 'finished', '$.since', '2020-01-01T00:00:00Z') from n, helpers where id = 1"
        )
        store.execute(
            count.format(18350)
            + "insert into todos select i, 0, json_set(body, '$.id', i, '$.closed', '2020-01-01T00:00:00Z') from n, todos where id = 1"
        )
        at = f"({int(time.time() * 1000)} - (150100 - i) * 17280)"
        stamp = f"strftime('%Y-%m-%dT%H:%M:%SZ', {at} / 1000, 'unixepoch')"
        store.execute(
            count.format(150100)
            + f"insert into history (at, agent, body) select {at}, 'claude:' || (i % 50), json_set(body, '$.at', {stamp}, '$.agent', 'claude:' || (i % 50)) from n, history where id = 1"
        )
        store.execute("update desk set body = json_set(body, '$.last_helper', 20000, '$.last_todo', 20000)")
    store.close()
    lines = [
        "status",
        "show 1",
        f"show {entries[0]['session']}",
        "log",
        "log 1",
        "day",
        "question list",
        "helper peers",
        "helper keep 1",
        "todo list",
        "todo add more",
        "config",
        "status --all",
    ]
    for line in lines:
        report(
            f"a year in the store: {line[:20]}",
            milliseconds(command("turnminder", "--json", *line.split(), cwd=world.project)),
            "ms",
        )
    mcp = Mcp()
    tools = {
        "peers": {},
        "show": {"agent": 1},
        "question_list": {},
        "todo_list": {},
        "todo_add": {"text": "more"},
        "wait": {"agents": [1]},
    }
    for name, arguments in tools.items():
        report(
            f"a year in the store: MCP {name}",
            milliseconds(lambda n=name, a=arguments: mcp.request("tools/call", name=n, arguments=a)),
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


PARTS = [snapshot, snapshot_mixed, snapshot_large, huge_transcript, delay, cost, helpers, year, hosts]

if __name__ == "__main__":
    if "TURNMINDER_SEALED" in os.environ:
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        {part.__name__: part for part in [*PARTS, soak, host]}[sys.argv[1]]()
    else:
        share = f"SOAK={os.environ.get('SOAK', 1)}"
        parts = sys.argv[1:] or [part.__name__ for part in PARTS]
        sys.exit(
            max(
                subprocess.call(["sealed", share, "desktop", sys.executable, "-m", "bench.run", part]) for part in parts
            )
        )
