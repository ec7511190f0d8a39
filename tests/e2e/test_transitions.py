"""One watcher stays up while real sessions change, and shows every state that they have and no other."""

import json
import os
import signal
import time

import pytest

from rig.situations.following import Follower
from rig.situations.stage import Stage, one_shot, sleeping, thinking
from rig.terminals import PI_ASKING, Terminal
from rig.world import HOME, RUNTIMES, until

PAUSE = "run sleep 0.5"
ASKS = {"claude": "run touch made.txt && sleep 600", "codex": "escalate sleep 600", "pi": "run sleep 600 # gated"}
DIALOGS = {"claude": ("1", "Do you want to proceed"), "codex": ("y", "Yes, proceed"), "pi": ("Enter", "Run this")}
OWN_PROCESS = {"claude": [], "codex": ["--no-daemon"], "pi": []}


def turn(terminal, words="Hello there."):
    return terminal.greet(words, PAUSE)


@pytest.mark.parametrize("way", ["claude", "codex", "codex --no-daemon", "pi"])
def test_prompt_permission_approval_interrupt_clear_resume_and_exit(world, way):
    runtime, *flags = way.split()
    flags += PI_ASKING if runtime == "pi" else []
    watch = Follower()
    terminal = Terminal(world, runtime, arguments=flags)
    watch.expect(first := "idle")
    turn(terminal)
    watch.expect(first := first + " working idle")
    session = terminal.session

    terminal.play(PAUSE, ASKS[runtime])
    watch.expect(first := first + " working permission")
    assert "sleep 600" in watch.notice("asking")["text"]
    terminal.choose(*DIALOGS[runtime]).running("sleep 600")
    watch.expect(first := first + " working")
    until("the command", lambda: any(agent["commands"] for agent in watch.fleet()["agents"]))
    assert [each["kind"] for each in until("the withdrawal", lambda: watch.of("withdrawn"))] == ["asking"]
    assert watch.fleet()["questions"] == []
    terminal.press("Escape").rest("(?i)interrupted|aborted")
    watch.expect(first := first + " idle")

    # A pi row is its process, and the others' rows are their sessions.
    turn(watch.idle(terminal.clear()), "Again.")
    rows = [first + " working idle"] if runtime == "pi" else [first + " gone", "idle working idle"]
    watch.expect(*rows)
    assert [agent["session"] for agent in watch.fleet()["agents"]] == [terminal.session] != [session]
    terminal.quit()
    rows[-1] += " gone"
    watch.expect(*rows)

    resume = {"claude": "--resume", "codex": "resume", "pi": "--session"}[runtime]
    terminal.thread = session
    turn(watch.idle(terminal.launch([resume, session, *flags])), "Back.")
    rows = [*rows, "idle working idle"] if runtime == "pi" else [rows[0] + " idle working idle", rows[1]]
    watch.expect(*rows)
    terminal.quit()
    rows[-1 if runtime == "pi" else 0] += " gone"
    watch.expect(*rows)
    assert watch.notices() == ["asking"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_death_in_mid_turn_is_told_and_what_the_person_did_is_not(world, runtime):
    watch, rows = Follower(), []

    def begin(name, step):
        terminal = Terminal(world, runtime, folders[name], OWN_PROCESS[runtime])
        watch.expect(*rows, "idle")
        step(terminal)
        watch.expect(*rows, "idle working")
        return terminal.wait(0.3)

    folders = {name: world.repository(name) for name in ("closed", "left", "killed")}
    for name, step, end in [("closed", sleeping, Terminal.close), ("left", thinking, Terminal.quit)]:
        end(begin(name, step))
        until(lambda: f"the row go: {watch.trails()}", lambda: not watch.fleet()["agents"], 12)
        rows = watch.trails()
        assert rows[-1] in ("idle working gone", "idle working idle gone")
    assert watch.notices() == []

    killed = begin("killed", thinking).kill()
    watch.expect(*rows, "idle working stopped")
    assert killed.session in watch.notice("stopped")["text"]
    assert [notice["kind"] for notice in world.run("status")["notices"]] == ["stopped"]

    resume = {"claude": "--resume", "codex": "resume", "pi": "--session"}[runtime]
    killed.launch([resume, killed.session]).greet("Back.")
    until("the notice withdrawn", lambda: watch.of("withdrawn"))
    assert [agent["status"] for agent in world.run("status")["agents"]] == ["live"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_only_a_long_turn_that_ends_by_itself_is_told(world, runtime):
    world.settings('long_turn = "4s"')
    watch = Follower()
    terminal = turn(watch.idle(Terminal(world, runtime)))
    watch.expect("idle working idle")
    thinking(terminal).wait(4.2).press("Escape").wait(0.5).press("C-u")
    watch.expect("idle working idle working idle")
    assert watch.notices() == []
    terminal.play("run sleep 4.2", "say Shall I go on?")
    assert watch.notice("turn-ended")["text"] == "Shall I go on?"
    thinking(terminal.wait(0.3))
    until("the notice withdrawn", lambda: watch.of("withdrawn"))
    assert watch.notices() == ["turn-ended"]


@pytest.mark.parametrize("runtime", ["claude", "codex"])
def test_a_subagent_is_work_and_never_a_row(world, runtime):
    watch = Follower()
    terminal = Terminal(world, runtime)
    watch.expect("idle")
    terminal.play({"claude": "bgagent bash sleep 3", "codex": "SPAWN RUN sleep 3"}[runtime], "say Sent it off.")
    watch.expect("idle working")
    watch.expect("idle working idle")
    time.sleep(1.5)
    assert watch.trails() == ["idle working idle"]


def test_the_log_has_each_change_once_with_two_watchers_and_after_a_restart(world):
    def events():
        return " ".join(change["event"] for change in world.run("log"))

    def expect(wanted):
        until(lambda: f"{wanted}, but {events()}", lambda: events() == wanted, 12)

    first, second = Follower(), Follower()
    terminal = Terminal(world, "claude")
    expect(log := "seen")
    turn(terminal)
    expect(log := log + " turn-started turn-ended")
    first.stop()
    turn(terminal, "Again.")
    expect(log := log + " turn-started turn-ended")
    second.stop()
    turn(terminal, "Unwatched.")
    Follower()
    expect(log := log + " gap seen")
    turn(terminal, "Last.").quit()
    expect(log + " turn-started turn-ended gone")
    changes = world.run("log")
    assert [change["at"] for change in changes] == sorted((change["at"] for change in changes), key=lambda at: at[:-1])
    assert (changes[2]["before"], changes[2]["after"]) == ("working", "idle")


def test_a_killed_codex_daemon_is_a_death_and_its_successor_is_heard(world):
    watch = Follower()
    terminal = Terminal(world, "codex")
    watch.expect("idle")
    thinking(terminal)
    watch.expect("idle working")
    os.kill(json.loads((HOME / ".codex/app-server-daemon/daemon.pid").read_text())["pid"], signal.SIGKILL)
    watch.expect("idle working stopped")
    terminal.close()
    watch.idle(Terminal(world, "codex")).play(PAUSE, ASKS["codex"])
    watch.expect("idle working stopped", "idle working permission")
    assert until("the question", lambda: watch.fleet()["questions"])[0]["answerable"]


def test_a_silent_turn_reads_unknown_unless_a_command_holds_it_up(world):
    world.settings('stale_after = "2s"')
    other = world.repository("other")
    watch = Follower()
    sleeping(watch.idle(Terminal(world, "pi")))
    watch.expect("idle working")
    silent = thinking(watch.idle(Terminal(world, "claude", other)))
    watch.expect("idle working", "idle working unknown")
    assert "no sign of life for 2s" in world.run("show", "other")["why"]
    silent.press("Escape")
    watch.expect("idle working", "idle working unknown idle")


def test_a_pi_is_not_given_the_turns_of_others_in_its_folder(world):
    watch = Follower()
    terminal = turn(watch.idle(Terminal(world, "pi")))
    session = terminal.session
    Terminal(world, "pi", arguments=one_shot("pi", PAUSE), ready=False).gone()
    thinking(Terminal(world, "pi")).wait(0.3).kill()
    watch.notice("stopped")
    assert watch.trails()[0] == "idle working idle"
    assert {agent.get("session") for agent in watch.of("agent") if agent.get("pid") == terminal.pid} == {None, session}
    thinking(terminal.clear())
    until("its own next turn", lambda: watch.trails()[0] == "idle working idle working", 3)


def test_a_codex_row_stands_through_a_rewind(world):
    stage, watch = Stage(world, "codex", "rewound"), Follower()
    stage.reach()
    until("its last turn", lambda: watch.trails()[0].endswith("working"))
    (trail,) = watch.trails()
    assert set(trail.split()) == {"idle", "working"}


def test_resume_within_claude_code_is_no_turn(world):
    stage, watch = Stage(world, "claude", "resumed-from-inside"), Follower()
    stage.reach()
    until("the first row back", lambda: watch.trails()[0].endswith("idle") and watch.trails()[1].endswith("gone"))
    assert watch.trails()[0].endswith("gone idle")
