"""Spoiled files and an unhelpful machine, under real sessions. One bad file never hides another agent."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from rig.situations.following import Follower, state
from rig.situations.stage import settle, thinking
from rig.terminals import Terminal
from rig.world import HOME, RUNTIMES, until

OWN_PROCESS = {"claude": [], "codex": ["--no-daemon"], "pi": []}
HUGE = 43_000_000


def transcript(terminal):
    settle()
    (path,) = (
        path for home in (".claude", ".codex", ".pi") for path in (HOME / home).rglob(f"*{terminal.session}.jsonl")
    )
    return path


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def states(fleet):
    return {agent["name"]: state(agent) for agent in fleet["agents"]}


def expect(world, watch, wanted):
    assert states(world.run("status")) == wanted
    until(lambda: f"{wanted}, but {states(watch.fleet())}", lambda: states(watch.fleet()) == wanted, 12)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_spoiled_transcript(world, runtime):
    other = world.repository("other")
    thinking(Terminal(world, runtime, other, OWN_PROCESS[runtime]))
    terminal = Terminal(world, runtime, arguments=OWN_PROCESS[runtime]).greet()
    first_turn = transcript(terminal).read_bytes()
    path = transcript(thinking(terminal))
    whole, watch, both_work = path.read_bytes(), Follower(), {"api": "working", "other": "working"}

    append(path, b'{"type":"from-a-later-version","payload":[1],"message":7}\n\xff\xfe not JSON\n{"half":"writ')
    expect(world, watch, both_work)
    assert world.run("show", "api")["unreadable"] == [f"{path}: skipped 1 line that did not parse"]
    append(path, b'ten \xff"}\n' + json.dumps({"type": "note", "text": "x" * HUGE}).encode() + b"\n")
    expect(world, watch, both_work)
    assert watch.trails() == ["working", "working"]

    # Claude Code's own word outlasts its transcript.
    path.write_bytes(first_turn)
    expect(world, watch, {"api": "working" if runtime == "claude" else "idle", "other": "working"})
    path.write_bytes(whole.replace(b"Hello there.", b"Rewritten \xff."))
    expect(world, watch, both_work)
    assert world.run("show", "api")["last_words"] == "Rewritten \ufffd."

    path.write_bytes(b"\0\xff" * 999 + b"\n")
    assert states(world.run("status"))["other"] == "working"
    assert states(world.run("status"))["api"] == ("working" if runtime == "claude" else "unknown")
    assert str(path) in world.run("show", "api")["unreadable"][0]
    path.unlink()
    os.mkfifo(path)
    assert states(world.run("status", "--all"))["other"] == "working"
    assert watch.process.poll() is None and watch.notices() == []


def test_spoiled_and_stale_session_files_of_claude_code(world):
    other = world.repository("other")
    thinking(Terminal(world, "claude", other))
    terminal = Terminal(world, "claude").greet()
    settle()
    file, watch = HOME / f".claude/sessions/{terminal.pid}.json", Follower()
    record = json.loads(file.read_text())

    # The pid of a session that was killed long ago is now the shell's.
    stale = record | {"pid": terminal.shell, "sessionId": "stale", "status": "busy", "procStart": "1"}
    file.with_name(f"{terminal.shell}.json").write_text(json.dumps(stale))
    file.with_name("junk.json").write_bytes(b"\xff")
    file.with_name("1.json").mkdir()
    expect(world, watch, {"api": "idle", "other": "working"})

    file.write_text(json.dumps(record)[:40])
    assert states(world.run("status")) == {"api": "unknown", "other": "working"}
    assert world.run("show", "api")["unreadable"] == [f"{file}: not valid JSON"]
    assert watch.trails() == ["working", "idle"]
    file.write_text(json.dumps(record | {"status": "dreaming"}))
    expect(world, watch, {"api": "unknown", "other": "working"})


def test_runtimes_installed_after_the_watcher_started(world):
    homes = [HOME / ".claude", HOME / ".codex", HOME / ".pi"]
    for home in homes:
        home.rename(home.with_suffix(".away"))
    watch, rows = Follower(), []
    for runtime, home in zip(RUNTIMES, homes, strict=True):
        shutil.copytree(home.with_suffix(".away"), home)
        terminal = Terminal(world, runtime)
        # Sooner than the sweep.
        watch.expect(*rows, "idle", patience=3)
        thinking(terminal)
        watch.expect(*(rows := [*rows, "idle working"]), patience=3)


def test_a_deleted_sessions_folder_is_followed_when_it_comes_back(world):
    watch = Follower()
    watch.idle(Terminal(world, "claude")).quit()
    watch.expect("idle gone")
    # A child of Claude Code's may write there for a moment yet.
    until("the home gone", lambda: subprocess.call(["rm", "-r", HOME / ".claude"]) == 0)
    terminal = Terminal(world, "claude")
    watch.expect("idle gone", "idle", patience=3)
    thinking(terminal)
    watch.expect("idle gone", "idle working", patience=3)


@pytest.mark.parametrize("limit", ["instances", "watches"])
def test_a_watcher_with_no_inotify_left_polls(world, limit, monkeypatch):
    # The limit is lowered in a user namespace that only the watcher is in.
    lowered = f'echo 0 >/proc/sys/user/max_inotify_{limit} && exec "$@"'
    wrapper = ["unshare", "--user", "--map-root-user", "sh", "-c", lowered, "sh"]
    start = subprocess.Popen
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", lambda command, **options: start([*wrapper, *command], **options))
        watch = Follower()
    terminal = Terminal(world, "claude")
    watch.expect("idle", patience=3)
    thinking(terminal)
    watch.expect("idle working", patience=3)
    assert not any("inotify wd" in info.read_text() for info in Path(f"/proc/{watch.process.pid}/fdinfo").iterdir())
