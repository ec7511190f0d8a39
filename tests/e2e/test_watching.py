"""What is shown of peers beyond their state, and that watching them changes nothing."""

import json
import os
import signal
import subprocess
import time

import pytest

from bench.scene import mixed_fleet
from rig.codex_daemon import Daemon
from rig.situations.following import Follower
from rig.situations.stage import settle
from rig.terminals import Terminal
from rig.world import HOME, RUNTIMES, until


def open_terminal(world, runtime, folder=None):
    allowed = ["--allowedTools", "Bash,Write"] if runtime == "claude" else []
    return Terminal(world, runtime, folder, allowed)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_recent_work_counts_plain_shell_commands_and_lasts_four_turns(world, runtime):
    def recent():
        settle()
        found = world.run("show", "api")["recent"]
        return {
            name: [path.removeprefix(f"{world.project}/") for path in found[name]]
            for name in ("read", "surfaced", "edited")
        }

    (world.project / "src").mkdir()
    (world.project / "src/cache.rs").write_text("fn needle() {}\n")
    terminal = open_terminal(world, runtime)
    steps = ["run cat notes.txt", "run grep -rn needle src", f"write {world.project}/new.txt"]
    terminal.greet("One.", *steps)
    assert recent() == {"read": ["notes.txt"], "surfaced": ["src/cache.rs"], "edited": ["new.txt"]}
    shown = world.run("show", "api")
    assert [call["target"] for call in shown["recent"]["calls"]][:2] == ["cat notes.txt", "grep -rn needle src"]
    assert shown["why"] and shown["model"] and shown["context_tokens"] > 0
    terminal.greet("Two.", "run sed -n 1p notes.txt").greet("Three.").greet("Four.")
    assert recent() == {"read": ["notes.txt"], "surfaced": ["src/cache.rs"], "edited": ["new.txt"]}
    terminal.greet("Five.")
    assert recent() == {"read": ["notes.txt"], "surfaced": [], "edited": []}
    terminal.clear().greet("Anew.")
    assert recent() == {"read": [], "surfaced": [], "edited": []}


def test_two_live_agents_that_edited_one_file_collide(world):
    watch = Follower()
    open_terminal(world, "claude").greet("Mine.", f"write {world.project}/shared.txt")
    second = open_terminal(world, "pi").greet("Apart.", "write other.txt")
    assert watch.notices() == []
    second.greet("Together.", "run echo more >> shared.txt")
    assert watch.notice("collision")["text"] == "shared.txt"
    second.quit()
    until("the notice withdrawn", lambda: watch.of("withdrawn"))


def test_named_peers_only_named_and_those_that_ended(world):
    def rows(*flags):
        return sorted((agent["name"], agent["status"]) for agent in world.run("status", *flags)["agents"])

    inner, lookalike = world.repository("api/inner"), world.repository("api-two")
    names = '[peers]\nbackend = "~/projects/api"\ndocs = "~/projects/docs"\n'
    world.settings(names)
    Terminal(world, "pi", inner), Terminal(world, "pi", lookalike)
    assert rows() == [("api-two", "live"), ("backend", "live"), ("docs", "stopped")]
    world.settings("only_named = true\n" + names)
    assert rows() == [("backend", "live"), ("docs", "stopped")]

    world.settings("")
    folders = {runtime: world.repository(f"old-{runtime}") for runtime in RUNTIMES}
    sessions = {Terminal(world, runtime, folder).greet().quit().session for runtime, folder in folders.items()}
    assert rows() == [("api-two", "live"), ("inner", "live")]
    ended = [agent for agent in world.run("status", "--all")["agents"] if agent["status"] == "stopped"]
    assert {agent["session"] for agent in ended} == sessions
    assert sorted(agent["name"] for agent in ended) == ["old-claude", "old-codex", "old-pi"]
    assert all(agent["last_words"] == "Hello there." and agent["session"] in agent["resume"] for agent in ended)


def test_a_watched_codex_thread_records_its_origin_unloads_and_resumes(world):
    def loaded():
        return list(HOME.glob(".codex/thread-writer-locks/0*.lock"))

    config = HOME / ".codex/config.toml"
    config.write_text("thread_unload_delay_secs = 1\n" + config.read_text())
    watch = Follower()
    terminal = Terminal(world, "codex")
    # Reading a request subscribes to its thread, and every client is subscribed to a new subagent.
    terminal.play("escalate true", "SPAWN RUN sleep 1", "say Sent it off.")
    until("the question", lambda: watch.of("question"))
    terminal.choose("y", "Yes, proceed").see("Worked for")
    until("the subagent end", lambda: watch.trails()[0].endswith("idle"))
    terminal.quit()
    until("the threads unload", lambda: not loaded(), 15)

    terminal.launch(["resume", terminal.session, "--no-daemon"]).greet("Back.").quit()
    Terminal(world, "codex").greet()
    metas = [json.loads(path.read_text().partition("\n")[0]) for path in HOME.glob(".codex/sessions/*/*/*/*.jsonl")]
    assert [meta["payload"]["originator"] for meta in metas] == ["codex-tui"] * 3


def test_a_codex_daemon_that_no_terminal_has_used_is_not_named_by_us(world):
    subprocess.run(["codex", "app-server", "daemon", "start"], check=True, capture_output=True)
    Follower()
    assert world.run("status")["agents"] == []
    terminal = Terminal(world, "codex").greet()
    with Daemon(HOME / ".codex") as daemon:
        assert daemon.call("thread/read", threadId=terminal.session)["thread"]["originator"] == "codex-tui"


def test_nothing_is_written_in_a_runtimes_home(world):
    def stamps():
        homes = [HOME / ".claude", HOME / ".codex", HOME / ".pi"]
        paths = [HOME / ".claude.json", *homes, *(path for home in homes for path in home.rglob("*"))]
        # Codex's daemon logs each client that connects.
        return {path: path.lstat().st_mtime_ns for path in paths if not path.name.startswith("logs_")}

    def stamps_at_rest():
        first = stamps()
        time.sleep(2)
        return first == stamps() and first

    folders = {runtime: world.repository(runtime) for runtime in RUNTIMES}
    terminals = {runtime: Terminal(world, runtime, folder).greet() for runtime, folder in folders.items()}
    # It writes its own telemetry on a timer.
    os.kill(terminals["claude"].pid, signal.SIGSTOP)
    before = until("the CLIs come to rest", stamps_at_rest)
    watch = Follower()
    for runtime in RUNTIMES:
        assert world.run("show", runtime)["activity"] == "idle"
    world.run("status", "--all"), world.run("log")
    watch.stop()
    assert {path for path, _ in stamps().items() ^ before.items()} == set()


def test_a_large_fleet_reads_the_same_on_several_cores_as_on_one():
    mixed_fleet(165, 30, 20000)
    time.sleep(2)

    def states(*before):
        agents = json.loads(subprocess.check_output([*before, "turnminder", "status", "--json"]))["agents"]
        return [[agent.get(key) for key in ("id", "activity", "cwd", "session", "last_words")] for agent in agents]

    several = states()
    assert len(several) == 165 and {activity for _, activity, *_ in several} == {"working", "idle"}
    assert several == states("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))
