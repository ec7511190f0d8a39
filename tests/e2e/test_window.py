"""The real window, on a real desktop, with the real CLIs."""

import pytest

from rig.desktop import desk, note, press, windows
from rig.terminals import Terminal
from rig.window import DOWN, ENTER, ESCAPE, Window, row
from rig.world import HOME, git, processes, script, until

pytestmark = pytest.mark.desktop
ADA = row("helper:1")
NEWS = '[role="status"]'


def peer(world, runtime):
    agents = until("the peer", lambda: [a for a in world.run("status")["agents"] if a["runtime"] == runtime])
    return agents[0]["id"]


def test_see_the_fleet_dispatch_answer_say_stop_and_finish(world):
    Terminal(world, "claude").greet("The parser is tidy.")
    Terminal(world, "codex", world.repository("web")).play("hang")
    claude, codex = row(peer(world, "claude")), row(peer(world, "codex"))
    window = Window()
    window.see(claude + '[data-state="idle"]', "The parser is tidy.")
    window.see(codex + '[data-state="working"]', "web")
    assert window.texts("h1") == ["1 working · 1 idle"]

    window.press("New helper")
    window.type("Job", script("claude", "ask", "say Painted it."))
    window.press(f"api  ·  {world.project}")
    window.press("Claude Code")
    window.press("sonnet")
    window.press("Dispatch")
    window.see(ADA + '[data-state="waiting"]', "Which colour should the button be?")
    assert (world.helper()["model"], world.helper()["project"]) == ("sonnet", str(world.project))
    assert {"Red", "Blue"} <= set(note("ada has a question")["actions"].values())

    window.press("Blue", ADA)
    window.see(ADA + '[data-state="idle"]', "Painted it.")
    assert '=\\"Blue\\"' in world.heard("claude")

    window.press("Say", ADA)
    window.type("Say to #1 ada", script("claude", "hang") + " walrus" + ENTER)
    window.see(NEWS, "Delivered to #1 ada")
    until("the message", lambda: "walrus" in world.heard("claude"))
    window.see(ADA + '[data-state="working"]')

    window.press("Stop", ADA)
    window.see(NEWS, "Stopped #1 ada")
    assert world.helper()["status"] == "stopped"
    window.press("Asleep and stopped 1")
    window.press("Finish", ADA)
    window.miss(ADA)
    assert [agent["kind"] for agent in world.run("status")["agents"]] == ["peer", "peer"]

    window.press("Finished and ended")
    window.press("Forget", ADA)
    window.miss(ADA)
    assert "helper:1" not in [agent["id"] for agent in world.run("status", "--all")["agents"]]


def test_permit_review_take_and_finish(world):
    command = f"touch {HOME}/allowed # {'a long tail ' * 40}end"
    report = "I wrote **made.txt**, and `src/ghost.rs` is fine."
    world.dispatch("claude", f"escalate touch {HOME}/denied", f"escalate {command}", "write made.txt", f"say {report}")
    window = Window()
    window.type("Deny with a reason", "not that one" + ENTER)
    assert window.see(".card pre", "allowed") == command
    assert "not that one" in world.heard("claude")
    assert window.script("const it = document.querySelector('.card pre'); return it.scrollWidth <= it.clientWidth")
    window.press("Allow")
    window.see(ADA, "1 file +1 −0")
    assert [(HOME / name).exists() for name in ("denied", "allowed")] == [False, True]

    press("ada has reported", "review")
    assert window.see(".patch .added") == "+hello"
    window.press("Report")
    assert window.see(".report mark") == "src/ghost.rs not looked at"
    assert window.texts(".report strong") == ["made.txt"]
    until("the report count as read", lambda: all(each.get("seen") for each in world.run("status")["notices"]))
    window.press("Conversation")
    window.see(".conversation .tool", "made.txt")
    window.press("Details")
    window.see(".listing", "made.txt")
    window.press("Diff")
    window.see(".file summary", "made.txt")

    window.press("Finish")
    window.see('[role="alert"]', "has work that was not taken: made.txt")
    window.see('[role="alert"]', "Finish without it")
    window.press("Take")
    window.see(NEWS, "Took 1 file")
    assert git(world.project, "show", "HEAD:made.txt") == "hello"
    window.see(".blank", "no changes to take")
    window.press("Finish")
    window.see(NEWS, "Finished #1 ada")
    window.see(".bar .state", "finished")


def test_text_stays_text_and_drafts_outlast_the_window(world):
    hostile = (
        "<img src=x onerror=alert(1)> <b>bold</b> ![i](http://localhost/i.png) [link](javascript:x) \u202egnp\x1b[2J"
    )
    world.dispatch("claude", f"say {hostile}")
    window = Window()
    assert "\\u{202e}gnp\\u{1b}[2J" in window.see(ADA + " .gist", "<b>bold</b>")
    press("ada has reported", "say")
    window.see("footer textarea:focus")
    shown = window.see(".report", "<img src=x onerror=alert(1)> <b>bold</b>")
    assert "\\u{202e}gnp\\u{1b}[2J" in shown and "link (javascript:x)" in shown
    window.press("Conversation")
    window.see(".conversation .agent", "\\u{202e}")
    assert window.texts("img, a, b") == [] and not {"\u202e", "\x1b"} & set(window.texts("body")[0])

    window.type("Say to #1 ada", "half a thought")
    window.keys(ESCAPE + "n")
    window.type("Job", "half a job")
    window.close()
    window.click_tray()
    window.attach()
    assert window.see(ADA + " textarea") == "half a thought"
    window.press("New helper")
    assert window.texts("textarea")[0] == "half a job"


def test_a_closed_window_holds_no_page_and_comes_back_live(world):
    def pages():
        return [each for each in processes() if each["name"].startswith("WebKitWebProces")]

    window = Window()
    assert len(pages()) == 1
    window.close()
    until("the page's process end", lambda: not pages())
    # These are closed as they load.
    for _ in range(3):
        window.click_tray()
        desk("click")
        until("no window and no page", lambda: not windows() and not pages())
    window.click_tray()
    window.attach()
    window.see(".empty")
    world.dispatch("claude", "say Here again.")
    window.see(ADA, "Here again.")


def test_settings_todos_and_the_day(world):
    world.settings('# Mine.\nidle_after = "3m" # Not too soon.\ncolour = "red"\n')
    window = Window()
    window.see(".empty", "in a terminal")
    window.see(".problems", "colour")
    window.press("Settings")
    window.type("idle_after", "x" + ENTER)
    window.see(".refusal", "idle_after")
    window.type("idle_after", "\ue003" * 3 + "7m" + ENTER)
    until("the new value", lambda: '# Mine.\nidle_after = "7m" # Not too soon.\n' in world.config.read_text())
    window.press("only_named")
    until("the switch", lambda: "only_named = true" in world.config.read_text())
    window.press("Pause 1h")
    until("the pause", lambda: "paused_until" in world.run("status"))

    window.keys(ESCAPE + "t")
    window.type("Project folder", str(world.project))
    for text in ("Paint the button", "Never mind"):
        window.type("New to-do", text + ENTER)
        window.see(".todo", text)
    window.press("Close", ".todo:last-child")
    window.miss(".todo + .todo")
    window.press("Hand over")
    window.type("Job", script("claude", "ask", "say Painted."))
    window.see(".handover", "Paint the button")
    window.press("Dispatch")
    window.see(ADA, "Which colour")
    assert [(todo["text"], todo["holder"]) for todo in world.run("todo", "list")] == [("Paint the button", 1)]

    window.keys(DOWN + "2")
    window.see(ADA + '[data-state="idle"]', "Painted.")
    assert '=\\"Blue\\"' in world.heard("claude")
    window.see(ADA + " .bars .waiting")
    window.press("Day")
    assert "waited" in window.see(".day li", "worked")
    assert len(window.texts(".track .working, .track .waiting")) == 2


def test_an_update_moves_no_row_under_the_pointer_and_takes_no_focus(world):
    for name in ("ada", "bo"):
        world.dispatch("claude", "say Ready.", name=name)
    window = Window()
    bo = row("helper:2")
    window.see("h1", "2 idle")
    window.press("Say", bo)
    window.keys("half")
    pointed = window.point(bo)
    top = "return arguments[0].getBoundingClientRect().top"
    before = window.script(top, pointed)
    world.run("say", 1, script("claude", "ask"))
    window.see(ADA + '[data-state="waiting"]')
    assert window.script(top, pointed) == before

    window.point("h1")
    window.until("the new order", lambda: window.texts("h2") == ["Needs you 1", "Idle 1"])
    world.run("say", 2, script("claude", "ask"))
    window.until("the next order", lambda: window.texts("h2") == ["Needs you 2"])
    window.keys(" done")
    assert window.texts(bo + " .say textarea") == ["half done"]


def test_answer_a_peer_and_write_to_it(world):
    terminal = Terminal(world, "codex").greet().prompt("/plan").see(r"Plan mode \(")
    terminal.play("ask", "say Blue it is.")
    codex = row(peer(world, "codex"))
    window = Window()
    window.see(codex + '[data-state="waiting"]', "Which colour?")
    window.type("Type an answer", "Mauve, please" + ENTER)
    terminal.see("• Blue it is.")
    assert "Mauve, please" in world.heard("codex")

    window.see(codex + '[data-state="idle"]')
    window.press("Say", codex)
    window.keys(script("codex", "say walrus") + ENTER)
    window.see(NEWS, "Delivered")
    terminal.see("• walrus")
    window.until("its words", lambda: window.texts(codex + " .gist") == ["walrus"])
