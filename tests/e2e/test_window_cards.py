"""The window's less common cards and pages."""

import json

import pytest

from rig.desktop import desk, note, press
from rig.host import Host
from rig.terminals import Terminal
from rig.window import ENTER, ESCAPE, Window, row
from rig.world import HOME, MODELS, running, script, until

pytestmark = pytest.mark.desktop
ADA = row("helper:1")
NEWS = '[role="status"]'


def test_a_notification_opens_a_question_of_several_parts(world):
    def part(text, *labels, multiple=False):
        options = [{"label": label, "description": ""} for label in labels]
        return {"question": text, "header": "Ask", "multiSelect": multiple, "options": options}

    parts = [part("Which size?", "Small", "Large"), part("Which sides?", "Top", "Left", "Right", multiple=True)]
    window = Window()
    window.close()
    world.dispatch("claude", "tool AskUserQuestion " + json.dumps({"questions": parts}), "say Made.")
    press("ada has a question", "answer")
    window.attach()
    window.see("h1", "#1 ada")
    for option in ("Top", "Right", "Answer"):
        window.press(option)
    window.see('[role="alert"]', "needs an answer")
    window.press("Small")
    window.type("Type an answer", "Tiny")
    window.press("Answer")
    window.see(".conversation .agent", "Made.")
    assert '=\\"Tiny\\"' in world.heard("claude") and '=\\"Top, Right\\"' in world.heard("claude")


def test_retry_a_refused_helper_and_stop_it_on_quitting(world):
    world.run("helper", "dispatch", "ada", "HANG\n" + script("claude", "fail 400"), "--runtime", "claude")
    window = Window()
    window.see(ADA + " .card", "scripted 400")
    window.press("Retry elsewhere", ADA)
    window.press("Codex")
    window.press(MODELS["codex"])
    window.press("Retry")
    window.see(ADA + '[data-state="working"]', "codex")
    assert world.helper()["model"] == MODELS["codex"]

    desk("menu", "Quit")
    window.press("Cancel")
    window.see("h1", "1 working")
    desk("menu", "Quit")
    window.see("h1", "Quit")
    # A click through the driver would wait on a page that is gone.
    window.script("setTimeout(() => document.querySelectorAll('.empty button')[1].click(), 100)")
    assert window.app.wait(30) == 0
    assert world.helper()["status"] == "stopped"


def test_a_helper_stands_under_its_lead_and_a_budget_is_raised(world):
    order = {"name": "cy", "job": "HANG", "runtime": "codex", "model": MODELS["codex"]}
    world.dispatch("claude", "mcp dispatch " + json.dumps(order), "say Sent.", name="zed")
    window = Window()
    window.see(row("helper:2") + ".depth-1", "working")
    window.until("the lead come to rest", lambda: window.texts(".name, h2") == ["Working 1", "#1 zed", "#2 cy"])
    window.keys("/zed")
    window.until("one row", lambda: window.texts(".name") == ["#1 zed"])
    window.keys(ESCAPE)

    window.open("helper:2")
    window.press("Details")
    window.see(".facts", "#1 zed")
    window.type("Tokens", "250000" + ENTER)
    window.see(".facts", "of 250,000")
    assert world.helper(2)["helper"]["max_tokens"] == 250000


def test_a_peers_overdue_command_is_ended_and_its_own_prompt_offers_connect(world):
    world.settings('bash_timeout = "5s"')
    terminal = Terminal(world, "claude", arguments=["--allowedTools", "Bash"]).play("run sleep 904", "ask")
    terminal.running("sleep 904")
    window = Window()
    window.see(".card.overdue", "sleep 904")
    window.press("End command")
    until("the command end", lambda: not running("sleep 904"))

    window.see(".card", "Only its terminal can take this answer. Connect gives Claude Code a plugin folder")
    window.press("Connect")
    window.see(NEWS, "Claude Code now has")
    window.press("Settings")
    window.press("Disconnect")
    window.see(NEWS, "Claude Code is disconnected")


def test_words_typed_on_a_plan_are_never_an_approval(world):
    world.run("connect")
    terminal = Terminal(world, "claude", arguments=["--permission-mode", "plan"]).play("plan", "say Noted.")
    window = Window()
    window.see(".card .markdown li", "Paint the button.")
    window.type("Say what to change", "Approve" + ENTER)
    terminal.see("● Noted.")
    assert "said no: Approve" in world.heard("claude")


def test_dispatch_on_another_machine(world):
    Host("devbox")
    world.settings('hosts = ["devbox"]')
    window = Window()
    window.press("New helper")
    window.type("Job", script("claude", "write made.txt", "say Made."))
    window.press("devbox")
    window.type("Project folder", str(world.project))
    window.press("Dispatch")
    window.see(row("helper:1@devbox"), "1 file +1")
    window.open("helper:1@devbox")
    window.press("Diff")
    assert window.see(".patch .added") == "+hello"
    window.press("Take")
    window.see(NEWS, "Took 1 file")
    assert (world.project / "made.txt").exists()


def test_a_peer_that_died_offers_its_resume_command(world):
    terminal = Terminal(world, "claude").greet("So far so good.").play("hang")
    window = Window()
    window.see('[data-state="working"]')
    session = terminal.session
    terminal.kill()
    window.see(".card", "Died in mid-turn")
    window.press("Resume")
    window.see("pre", f"claude --resume {session}")
    window.press("Copy")
    window.see(NEWS, "Copied.")
    window.see(".conversation .agent", "So far so good.")
    window.press("Dismiss")
    window.keys(ESCAPE)
    window.see(".empty", "Nothing to mind")


def test_a_helper_is_allowed_longer_muted_stopped_resumed_given_a_todo_and_kept(world):
    world.run("todo", "add", "Tidy the parser")
    world.dispatch("codex", "run sleep 905")
    window = Window()
    window.open("helper:1")
    window.press("Details")
    window.press("Allow longer")
    until("the setting", lambda: world.config.exists() and "sleep 905" in world.config.read_text())
    window.press("Mute")
    until("the mute", lambda: world.helper().get("muted"))
    window.keys(ESCAPE)
    window.press("Settings")
    window.press("Stop all")
    until("the stop", lambda: world.helper()["status"] == "stopped" and not running("sleep 905"))
    window.keys(ESCAPE)

    window.press("Asleep and stopped 1")
    window.open("helper:1")
    window.press("Resume")
    until("the revival", lambda: world.helper()["status"] != "stopped")
    world.run("helper", "stop", 1)
    window.type("Say to #1 ada", script("codex", "say Tidied."))
    window.press("Tidy the parser")
    window.type("Say to #1 ada", ENTER)
    until("the report", lambda: world.helper()["helper"].get("report") == "Tidied.")
    assert "Tidy the parser" in world.heard("codex")
    window.press("Keep")
    until("no notice", lambda: not world.run("status")["notices"])


def test_a_peers_terminal_is_asked_for(world):
    terminal = Terminal(world, "claude").greet()
    window = Window()
    window.open(f"claude:{terminal.session}")
    window.press("Go to terminal")
    window.see("body", "tmux attach")


def test_a_dispatch_goes_on_when_the_window_closes(world):
    def dispatch_and_close(setup):
        window.press("Full")
        window.press("Dispatch")
        until("its set-up", lambda: running("sleep 0.1"))
        window.close()
        (HOME / "go").write_text(setup)

    def reopen():
        (HOME / "go").unlink()
        window.click_tray()
        window.attach()
        window.press("New helper")
        window.see(".note", "Edits its own folder")
        return window.texts("textarea")[0]

    world.settings(f'[projects."{world.project}"]\nsetup = "until [ -s ~/go ]; do sleep 0.1; done; sh ~/go"')
    window, job = Window(), script("claude", "say Done.")
    window.press("New helper")
    window.type("Job", job)
    window.see("form", "api")
    dispatch_and_close("echo no room; false")
    assert "no room" in note("did not work")["body"]
    assert reopen() == job
    dispatch_and_close("true")
    note("has reported")
    assert reopen() == ""
