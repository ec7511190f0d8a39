"""Codex's own situations. A thread runs in the shared daemon unless the terminal has `--no-daemon`."""

import json
import os
import signal

from rig.situations.stage import cannot_know, situation, sleeping, thinking, truth
from rig.world import HOME

codex = situation("codex")
PROCEED = "Yes, proceed"
OUTSIDE = HOME / "outside.txt"


def planning(terminal):
    # A /plan typed while the session is still starting gets undone.
    return terminal.greet().prompt("/plan").see(r"Plan mode \(")


@codex
def command_classic(start):
    """A command is running under a model that calls its tools directly, not from a script."""
    return truth(sleeping(start("-m", "gpt-5.5")), "working", command="sleep 600", model="gpt-5.5")


@codex
def command_no_daemon(start):
    """A command is running, and only files tell."""
    return truth(sleeping(start("--no-daemon")), "working", command="sleep 600")


@codex
def permission(start):
    """It asks to run a command outside the sandbox."""
    return truth(start().play("escalate sleep 600").see(PROCEED), "waiting", "permission", "Run: sleep 600")


@codex
def permission_no_daemon(start):
    """It asks to run a command outside the sandbox, and only files tell."""
    terminal = start("--no-daemon").play("escalate sleep 600").see(PROCEED)
    return truth(terminal, "waiting", "permission", "Run: sleep 600")


@codex
def permission_without_terminal(start):
    """The terminal was closed on a request for permission, which the daemon keeps open."""
    return truth(start().play("escalate sleep 600").see(PROCEED).close(), "waiting", "permission", "Run: sleep 600")


@codex
def approved(start):
    """The person said yes, and the command runs."""
    terminal = start().play("escalate sleep 600").choose("y", PROCEED).running("sleep 600")
    return truth(terminal, "working", command="sleep 600")


@codex
def approved_no_daemon(start):
    """The person said yes, and the command runs; the rollout reads as it did before the answer."""
    terminal = start("--no-daemon").play("escalate sleep 600").choose("y", PROCEED).running("sleep 600")
    return truth(terminal, "working", command="sleep 600")


@codex
def denied(start):
    """The person refused a permission."""
    return truth(start().play("escalate sleep 600").choose("Escape", PROCEED).rest("interrupted"), "idle")


@codex
def permission_patch(start):
    """It asks to write a file outside the project."""
    return truth(start().play(f"write {OUTSIDE}").see(PROCEED), "waiting", "permission", f"Edit {OUTSIDE}")


@codex
def permission_patch_no_daemon(start):
    """It asks to write a file outside the project, and only files tell."""
    terminal = start("--no-daemon").play(f"write {OUTSIDE}").see(PROCEED)
    return truth(terminal, "waiting", "permission", f"Edit {OUTSIDE}")


@codex
def question(start):
    """It is blocked on a question in Plan mode."""
    return truth(planning(start()).play("ask").see("Question 1/1"), "waiting", "question", "Which colour?")


@codex
def question_no_daemon(start):
    """It is blocked on a question in Plan mode, and only files tell."""
    return truth(planning(start("--no-daemon")).play("ask").see("Question 1/1"), "waiting", "question", "Which colour?")


@codex
def question_async(start):
    """It has asked a question that does not block, and thinks on."""
    terminal = start().play("NUDGE", "hang").see("to answer").see(r"Hmm\.")
    return truth(terminal, "waiting", "question", "Which colour?")


@codex
def plan(start):
    """The turn is over, and the terminal asks whether to implement the plan."""
    terminal = planning(start()).play("PLAN").see("Implement this plan")
    return truth(terminal, "waiting", "plan", "Go ahead with this plan?")


@codex
def interrupted_command(start):
    """Escape during a command: the turn ends and the command lives on."""
    terminal = sleeping(start()).see("background terminal").press("Escape").see("Conversation interrupted")
    return truth(terminal, "idle", background="sleep 600")


@codex
def background_command(start):
    """The turn is over, and has left a command running."""
    terminal = start().play("background sleep 600").see("Worked for").running("sleep 600")
    return truth(terminal, "idle", background="sleep 600")


@codex
def long_turn(start):
    """Still working, with the turn's start more than 128 KiB from the end of the rollout."""
    return truth(start().play("FLOOD 70", "hang").see(r"Hmm\."), "working")


@codex
def long_turn_no_daemon(start):
    """Still working, with the turn's start more than 256 KiB back, and only files tell."""
    return truth(start("--no-daemon").play("FLOOD 150", "hang").see(r"Hmm\."), "working")


@codex
def compacting(start):
    """/compact is under way."""
    start.world.mocks["codex"].hold_compaction = True
    return truth(start().greet().prompt("/compact").see("Compacting"), "working")


@codex
def subagent(start):
    """It waits for a subagent, whose own rollout and lock are not a second session."""
    terminal = start().play("SPAWN HANG", 'CALL collaboration.wait_agent {"timeout_ms":3600000}').see("• Waiting")
    turns = start.world.mocks["codex"].turns
    terminal.until(
        "the subagent", lambda: any(turn["meta"].get("parent_thread_id") == terminal.session for turn in turns)
    )
    return truth(terminal, "working")


@codex
def subagent_permission(start):
    """The main turn is over, and a subagent's request for permission is on the screen."""
    terminal = start().play("SPAWN ESCALATE sleep 600").see(PROCEED).see("Worked for")
    return truth(terminal, "waiting", "permission", "Run: sleep 600")


@codex
def subagent_no_daemon(start):
    """The main turn is over, a subagent runs a command, and only files tell."""
    terminal = start("--no-daemon").play("SPAWN RUN sleep 600").running("sleep 600").see("Worked for")
    return truth(terminal, "working", command="sleep 600")


@codex
def resumed_elsewhere(start):
    """Resumed in another folder; the rollout's first line names the old one."""
    terminal = start("--no-daemon").greet().quit()
    terminal.cwd /= "other"
    terminal.cwd.mkdir()
    return truth(terminal.launch(["resume", terminal.session, "-C", terminal.cwd]), "idle")


@codex
def resumed_while_loaded(start):
    """Left and resumed at once, so that the daemon still has the thread, tied to the first terminal."""
    return truth(start().greet().quit().launch("resume --last").see("Hello there"), "idle", last_words="Hello there.")


@codex
def resumed_from_inside(start):
    """Left, and picked with /resume in a new terminal, whose own first thread stays loaded."""
    first = start().greet().quit()
    second = start()
    unused = truth(second, None)
    second.prompt(f"/resume {first.session}").see("Hello there")
    return [truth(first, "idle", last_words="Hello there.", pid=second.pid), unused]


@codex
def cleared(start):
    """After /new, the old thread stays loaded for a minute beside the new one."""
    terminal = start().greet()
    old = truth(terminal, None)
    return [truth(terminal.clear(), "idle", last_words=None), old]


@codex
def cleared_no_daemon(start):
    """After /new, one process holds both threads."""
    terminal = start("--no-daemon").greet()
    old = truth(terminal, None)
    return [truth(terminal.clear(), "idle", last_words=None), old]


@codex
def renamed(start):
    """The person named the thread."""
    return truth(start().greet().prompt("/rename billing fix").see("billing fix"), "idle", title="billing fix")


@codex
def forked(start):
    """A fork of a closed session: its rollout has no turn marker."""
    terminal = start("--no-daemon").greet().quit()
    return truth(terminal.launch(["fork", terminal.session]), "idle")


@codex
def rewound(start):
    """It went back to an earlier prompt and is working again: one thread, two rollouts."""
    terminal = start().greet().greet("Again.").press("Escape").see("esc again").press("Escape").see("rewind")
    terminal.press("Enter").until(
        "a second rollout", lambda: list(HOME.glob(f".codex/sessions/**/*{terminal.session}_*"))
    )
    terminal.until("the old prompt", lambda: "• Again." not in (screen := terminal.screen()) and "SAY Again." in screen)
    return truth(thinking(terminal.press("C-u")), "working")


@codex
def exited_while_working(start):
    """The person left in mid-turn, and the work goes on in the daemon."""
    return truth(sleeping(start()).quit(), "working", command="sleep 600")


@codex
def terminal_suspended(start):
    """The terminal was stopped with Ctrl-Z, and the work goes on in the daemon."""
    return truth(sleeping(start()).press("C-z").see("Stopped"), "working", command="sleep 600")


@codex
def daemon_killed(start):
    """The daemon was killed in mid-turn, and the terminal tries to reconnect."""
    env = start.other_home()
    terminal = thinking(start(env=env))
    os.kill(json.loads((env["CODEX_HOME"] / "app-server-daemon/daemon.pid").read_text())["pid"], signal.SIGKILL)
    return truth(terminal.see("Reconnecting"), None)


@codex
def back_after_new(start):
    """After /new and a turn there, the person went back with /resume: both threads are loaded."""
    terminal = start().greet()
    first = truth(terminal, "idle", last_words="Hello there.")
    second = truth(terminal.clear().greet("Again."), None)
    terminal.prompt(f"/resume {first['session']}").until("the first thread", lambda: "Again." not in terminal.screen())
    terminal.see("Hello there")
    return [first, second]


@codex
def plan_accepted(start):
    """The person accepted a plan, and the turn that followed is over."""
    return truth(planning(start()).play("PLAN").choose("Enter", "Implement this plan").rest("All done"), "idle")


@codex
def side_conversation(start):
    """The person opened a side conversation, which is a second thread on the same screen."""
    return truth(start().greet().prompt("/side").see("Ask a follow-up"), "idle")


@codex
def second_permission_no_daemon(start):
    """One command has run, the next needs permission, and only files tell."""
    terminal = start("--no-daemon").play("background sleep 600", "escalate sleep 601").see(PROCEED)
    return truth(terminal, "waiting", "permission", "Run: sleep 601", background="sleep 600")


@codex
def mcp_permission(start):
    """It asks to use a tool of an MCP server."""
    terminal = start.with_server().play("TOOL mcp__least__linger {}").see("Allow")
    return truth(terminal, "waiting", "permission", 'Allow the least MCP server to run tool "linger"?')


@codex
def mcp_call_no_daemon(start):
    """It asks to use a tool of an MCP server, and the files read as if the tool were at work."""
    terminal = start.with_server("--no-daemon").play("TOOL mcp__least__linger {}").see("Allow")
    return cannot_know(truth(terminal, "waiting", "permission"), "activity", "waiting_for")
