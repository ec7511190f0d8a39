"""What helpers cost, and how quick the commands are with a year in the store."""

import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import time

from bench.measure import Mcp, command, milliseconds, pss, report
from bench.scene import fleet
from rig.world import DATA, HOME, MODELS, RUNTIMES, World, processes, script, until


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
