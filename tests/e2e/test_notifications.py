"""The tray and notifications, on a real panel and a real notification daemon."""

import json
import os
import signal
import subprocess
import time

import pytest

from rig.desktop import close_window, desk, note, notes, press, start_tray, tray, windows, withdrawn
from rig.terminals import Terminal, tmux
from rig.world import DATA, HOME, Watch, processes, running, script, until

FULL = ["--access", "full"]


def pid_of(name):
    return next(each["pid"] for each in processes() if each["name"] == name)


@pytest.mark.desktop
def test_asking_arrives_repeats_acts_and_is_withdrawn(world):
    world.settings('ask_every = "2s"')
    start_tray()
    empty = tray()
    long = f"touch {HOME}/" + "x" * 200
    world.dispatch("claude", "ask", f"run touch '{HOME}/<b>&'", f"run {long}", "say <i>Done</i>", name="a&<b>")
    first, repeat = note("has a question"), note("has a question", 2)
    assert first["actions"] == {"default": "Open", "1": "Red", "2": "Blue"} and first["summary"].startswith("#1 a&<b>")
    assert repeat["replaces"] == first["id"] and 1.5 < repeat["time"] - first["time"]
    assert (tray()["tooltip"], tray()["menu"][0]) == ("1 waiting", "◆ #1 a&<b> · waiting (question)")
    assert tray()["icon"] != empty["icon"] and tray()["menu"][-3:] == ["New helper", "Pause notifications", "Quit"]
    press("has a question", "2")
    permission = note("asks for permission")
    assert "Blue" in world.heard("claude") and permission["body"] == f"Run: touch '{HOME}/&lt;b&gt;&amp;'"
    press("asks for permission", "allow")

    cut = until("the long one", lambda: [each for each in notes("permission") if "xxx" in each["body"]])[0]
    assert "allow" not in cut["actions"] and cut["id"] != permission["id"] and (HOME / "<b>&").exists()
    world.run("question", "answer", world.question()["id"], "deny")
    assert note("has reported")["body"] == "&lt;i&gt;Done&lt;/i&gt;"
    press("has reported", "review")
    until("the window", windows)
    until("no notice", lambda: not world.run("status")["notices"])


@pytest.mark.desktop
def test_idle_repeats_as_set_and_its_buttons_work(world):
    world.settings('idle_after = "1s"\nidle_every = "1s"\nidle_repeats = 2')
    start_tray()
    world.dispatch("claude", "write made.txt")
    assert list(note("is idle", 3)["actions"].values()) == ["Open", "Say", "Keep", "Finish"]
    time.sleep(2.5)
    assert len(notes("is idle")) == 3
    press("is idle", "finish")
    assert "made.txt" in note("Finish did not work")["body"]
    world.run("say", 1, script("claude", "say Again."))
    note("is idle", 4)
    press("is idle", "keep")
    until("no notice", lambda: not world.run("status")["notices"])
    world.run("helper", "take", 1)
    world.run("say", 1, script("claude", "say Once more."))
    until("another", lambda: notes("is idle")[-1]["body"] == "Once more.")
    world.run("say", 1, script("claude", "run sleep 2"))
    withdrawn("is idle")
    until("another", lambda: notes("is idle")[-1]["body"] == "Done.")
    press("is idle", "finish")
    until("the finish", lambda: not world.run("status")["agents"])


@pytest.mark.desktop
def test_quiet_comes_once_a_silence(world):
    world.settings('quiet_after = "2s"')
    start_tray()
    world.dispatch("codex", "run sleep 3", "hang", flags=FULL)
    until("the command", lambda: running("sleep 3"))
    began = time.time()
    assert note("has gone quiet")["time"] - began > 4
    time.sleep(2.5)
    assert len(notes("quiet")) == 1
    world.run("say", 1, script("codex", "hang"))
    withdrawn("quiet")
    note("has gone quiet", 2)
    press("quiet", "stop")
    assert world.settled()["helper"]["ending"] == "stopped"


@pytest.mark.desktop
def test_timeout_and_the_third_strike(world):
    world.settings('bash_timeout = "5s"\nask_every = "2s"')
    start_tray()
    stubborn = "trap '' TERM; sleep 960"
    world.dispatch("claude", f"run {stubborn}", "run sleep 961", "run sleep 962", flags=FULL)
    assert note("had a command ended")["body"].endswith(f"aborted: `{stubborn}`")
    until("the next", lambda: running("sleep 961") and not running("sleep 960"), 1)
    assert note("had a command ended", 2)["id"] != notes("had a command ended")[0]["id"]
    press("had a command ended", "allow-longer")
    until("the setting", lambda: '["sleep 961"]' in world.config.read_text())
    assert list(note("three overruns", 2)["actions"].values()) == ["Open", "Resume", "Finish"]
    world.run("say", 1, script("claude", "run sleep 963", "hang"))
    withdrawn("three overruns")
    until("another", lambda: "sleep 963" in notes("had a command ended")[-1]["body"])
    world.run("helper", "stop", 1)
    withdrawn("had a command ended")


@pytest.mark.desktop
def test_stopped_and_refused_and_nothing_twice_after_a_restart(world):
    app = start_tray()
    world.dispatch("codex", "fail 401")
    assert "401" in note("was refused")["body"]
    world.dispatch("claude", "hang", name="bo")
    until("the request", lambda: world.requests("claude"))
    app.kill()
    time.sleep(2.5)
    assert world.helper(2)["activity"] == "working"
    os.kill(world.helper(2)["pid"], signal.SIGKILL)
    app = start_tray()
    note("died in mid-turn")
    assert len(notes("was refused")) == 1
    press("died in mid-turn", "resume")
    until("the model", lambda: "Carry on" in world.heard("claude"))


@pytest.mark.desktop
def test_a_peer_is_told_of_late_and_not_while_its_terminal_has_the_focus(world):
    world.settings('long_turn = "2s"')
    start_tray()
    terminal = Terminal(world, "codex").play("escalate sleep 2").see("Yes, proceed")
    until("the tray", lambda: tray()["tooltip"] == "1 waiting", 3)
    assert not notes()
    note("api asks for permission")
    terminal.press("y")
    withdrawn("api asks", 1.5)
    assert note("api is idle after")["actions"]["go-to-terminal"] == "Go to terminal"

    window = subprocess.Popen(["xterm", "-e", "tmux", "attach"])
    until("a client", lambda: tmux("list-clients"))
    terminal.play("escalate touch made").see("Yes, proceed").wait(7)
    assert len(notes("api asks")) == 1
    window.terminate()
    note("api asks", 2)
    press("api asks", "allow")
    until("the command", (world.project / "made").exists)


@pytest.mark.desktop
def test_a_burst_is_one_summary_and_muting_and_pausing_hold(world):
    start_tray()
    desk("menu", "Pause notifications")
    until("the pause", lambda: "Resume notifications" in tray()["menu"])
    for number in range(1, 6):
        world.dispatch("claude", "ask", name=f"h{number}", flags=["--here"])
        world.settled(number)
    world.run("mute", "h5")
    assert not notes()
    desk("menu", "Resume notifications")
    assert "h5" not in note("News from 4 agents")["body"] and len(notes()) == 1
    world.run("helper", "stop", "--all")
    withdrawn("News from")


@pytest.mark.desktop
def test_a_frozen_daemon_holds_nothing_up_and_restarted_parts_catch_up(world):
    app = start_tray()
    os.kill(pid_of("dunst"), signal.SIGSTOP)
    world.dispatch("claude", "ask")
    until("the tray", lambda: tray()["tooltip"] == "1 waiting", 5)
    assert "no notification daemon answers" in app.stderr.readline()
    os.kill(pid_of("dunst"), signal.SIGKILL)
    os.kill(pid_of("xfce4-panel"), signal.SIGKILL)
    time.sleep(0.5)
    subprocess.Popen(["dunst", "-conf", os.environ["DESK"] + "/dunstrc"])
    subprocess.Popen(["xfce4-panel", "--sm-client-disable", "--disable-wm-check"])
    press("has a question", "1")
    assert world.settled()["activity"] in ("idle", "waiting")
    until("the tray again", lambda: "1 idle" in subprocess.run(["desk", "tray"], capture_output=True, text=True).stdout)


@pytest.mark.desktop(without="tray notes")
def test_with_no_tray_host_the_window_opens_and_a_second_start_shows_it(world):
    world.settings("start_at_login = true")
    assert world.call().returncode == 0
    until("the window", windows)
    entry = HOME / ".config/autostart/turnminder.desktop"
    until("the entry for login", lambda: entry.exists() and "turnminder-tray" in entry.read_text())
    subprocess.run(
        [
            "xdotool",
            "windowsize",
            "--sync",
            str(windows()[0]["id"]),
            "500",
            "400",
            "windowmove",
            "--sync",
            str(windows()[0]["id"]),
            "300",
            "200",
        ],
        check=True,
    )
    time.sleep(0.5)
    place = {**windows()[0], "id": None}
    close_window()
    assert world.call().returncode == 0
    until(lambda: f"{place} in {windows()}", lambda: [{**window, "id": None} for window in windows()] == [place])
    until("one app", lambda: sum(each["name"] == "turnminder-tray" for each in processes()) == 1)
    world.run("config", "set", "start_at_login", "false")
    until("no entry", lambda: not entry.exists())
    problems = {
        check["name"] for check in json.loads(world.call("--json", "doctor").stdout) if check["verdict"] == "problem"
    }
    assert problems == {"tray", "notifications"}


def test_with_no_display_and_no_agent_it_says_what_is_missing(world):
    for program in ("turnminder", "turnminder-tray"):
        done = subprocess.run([program], capture_output=True, text=True, env={**os.environ, "DISPLAY": ":77"})
        assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "no display" in done.stderr
    bare = {"HOME": str(HOME / "nobody"), "PATH": os.environ["PATH"].split(":")[0]}
    assert world.run("status", env=bare)["agents"] == [] and not (HOME / "nobody").exists()
    assert "Codex is not installed" in world.refusal("helper", "dispatch", "a", "job", "--runtime", "codex", env=bare)
    del os.environ["ANTHROPIC_API_KEY"]
    assert "signed out" in world.refusal("helper", "dispatch", "a", "job", "--runtime", "claude")


def test_on_notice_gets_each_notice_once_and_holds_nothing_up(world):
    log = HOME / "told"
    world.settings(f'ask_every = "1s"\non_notice = ["sh", "-c", "cat >> {log}; sleep 2; echo broken >&2; exit 3"]')
    first, second = Watch(), Watch()
    world.dispatch("claude", "ask", "say A secret.")
    until("repeats in both", lambda: len(first.of("notice")) > 1 and len(second.of("notice")) > 1)
    assert log.read_text() == f'{{"agent":"helper:1","kind":"asking","name":"ada","project":"{world.project}"}}\n'
    until("the complaint", lambda: "broken" in str(first.of("problems") + second.of("problems")))
    world.run("config", "set", "on_notice_text", "true")
    world.run("question", "answer", 1, "Red")
    until("the report", lambda: "A secret." in log.read_text())
    first.stop(), second.stop()
    third = Watch()
    time.sleep(1)
    assert len(log.read_text().splitlines()) == 2 and third.of("notice") == []
    assert "secret" not in (DATA / "turnminder.log").read_text()
