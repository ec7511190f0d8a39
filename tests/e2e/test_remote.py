"""Agents on another machine, through real OpenSSH."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.desktop import note, notes
from rig.host import Host
from rig.terminals import family
from rig.window import Window, row
from rig.world import HOME, Watch, processes, running, script, until


def ssh_pids():
    return [each["pid"] for each in processes() if each["name"] == "ssh"]


def dispatch_there(world, *steps):
    job = script("claude", *steps)
    return world.run(
        "--host", "devbox", "helper", "dispatch", "ada", job, "--runtime", "claude", "--project", world.project
    )


@pytest.mark.desktop
def test_a_remote_question_is_answered_in_the_window_across_a_cut_link(world):
    Host("devbox")
    world.settings('hosts = ["devbox"]')
    job = ["ask", "run sleep 3.1", "say Painted."]
    assert dispatch_there(world, *job)["id"] == "helper:1@devbox"
    window, remote = Window(), row("helper:1@devbox")
    window.see(remote, "devbox")
    window.see(remote, "Which colour")
    window.press("Blue", remote)
    until("the command", lambda: running("sleep 3.1"))
    config = HOME / ".ssh/config"
    working = config.read_text()
    config.write_text("Port 1\n" + working)
    os.kill(ssh_pids()[0], signal.SIGKILL)
    window.see(remote, "cannot be reached")
    until("the turn's end, unseen", lambda: len(world.requests("claude")) == 3)
    config.write_text(working)
    window.see(remote, "Painted.")
    assert "Blue" in world.heard("claude") and len(world.requests("claude")) == 3
    assert note("has reported on devbox")["body"] == "Painted." and len(notes("has a question")) == 1


def test_an_action_that_a_cut_interrupts_is_done_once(world):
    host = Host("devbox")
    world.settings('hosts = ["devbox"]')
    (host.home / ".config/turnminder").mkdir(parents=True)
    (host.home / ".config/turnminder/config.toml").write_text(f'[projects."{world.project}"]\nsetup = "sleep 2.1"')

    with ThreadPoolExecutor() as pool:
        started = pool.submit(dispatch_there, world, "write made.txt")
        until("the setup", lambda: running("sleep 2.1"))
        os.kill(ssh_pids()[0], signal.SIGKILL)
        assert started.result()["id"] == "helper:1@devbox"
    world.run("--host", "devbox", "helper", "wait", 1)
    assert [(agent["id"], agent["host"]) for agent in world.run("status")["agents"]] == [("helper:1@devbox", "devbox")]
    assert len(world.requests("claude")) == 2 and "made.txt" in world.refusal("helper", "finish", "ada")
    assert world.run("helper", "take", "1@devbox")["files"] == ["made.txt"]
    until("no ssh", lambda: not ssh_pids())


def test_a_silent_link_reads_unknown_and_delays_nothing_here(world):
    host = Host("devbox")
    world.settings('hosts = ["devbox"]')
    dispatch_there(world, "ask")
    watch = Watch()
    assert watch.notice("asking")["agent"] == "helper:1@devbox"
    frozen = [host.daemon.pid, *(each["pid"] for each in family(host.daemon.pid) if each["name"].startswith("sshd"))]
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    world.dispatch("claude", "say Here.")
    assert watch.notice("reported", 5)["agent"] == "helper:1"
    lost = until("unknown", lambda: [each for each in watch.of("agent") if each.get("activity") == "unknown"], 15)[0]
    assert "devbox cannot be reached" in lost["trouble"] and "devbox" in world.call("status").stderr
    for pid in frozen:
        os.kill(pid, signal.SIGCONT)
    until("its state again", lambda: watch.of("agent")[-1].get("activity") == "waiting")
    world.run("question", "answer", "1@devbox", "Blue")
    until("the model", lambda: "Blue" in world.heard("claude"))


def test_what_is_wrong_with_a_host_is_named(world):
    Host("bare", PATH="/usr/bin:/bin")
    old = Host("old", PATH=f"{HOME}/old:/usr/bin:/bin")
    (old.home / "turnminder").write_text("#!/bin/sh\necho 'error: unrecognized subcommand' >&2; exit 2")
    (old.home / "turnminder").chmod(0o755)
    Host("locked")
    config = HOME / ".ssh/config"
    config.write_text(config.read_text() + "PubkeyAuthentication no\n")
    world.settings('hosts = ["bare", "old", "locked", "-oProxyCommand=x"]')
    checks = json.loads(world.call("--json", "doctor").stdout)
    details = {check["name"]: check["detail"] for check in checks if check["verdict"] == "problem"}
    assert "not installed there" in details["bare"] and "too old" in details["old"]
    assert "Permission denied" in details["locked"] and "not a host's name" in details["settings"]
    assert sum(check["detail"] == "signed in" for check in checks) == 3 and len(details) == 4
