"""Situations that are the same in every runtime."""

import shutil

from rig.situations import stage
from rig.situations.stage import settle, situation, sleeping, truth
from rig.world import RUNTIMES

everywhere = situation(*RUNTIMES)
ODD_COMMAND = """sleep 600; echo "it's $((1 + 1)) o'clock" """.strip()


@everywhere
def fresh(start):
    """Just opened, with nothing typed, so there is no transcript."""
    return truth(start(), "idle")


@everywhere
def replied(start):
    """One turn is over."""
    return truth(start().greet(), "idle", last_words="Hello there.", branch="main")


@everywhere
def thinking(start):
    """The model is thinking, and the transcript does not grow."""
    return truth(stage.thinking(start()), "working")


@everywhere
def command(start):
    """A command is running."""
    return truth(sleeping(start()), "working", command="sleep 600")


@everywhere
def api_error(start):
    """The turn ended on an error from the provider."""
    return truth(start().play("fail 400").rest(r"API Error|■|Error: 400"), "idle")


@everywhere
def exited(start):
    """The person left after a turn. Codex's daemon keeps the thread loaded for another minute."""
    return truth(start().greet().quit(), None)


@everywhere
def killed(start):
    """Killed in mid-turn: the files still say that it works."""
    terminal = stage.thinking(start(*start.own_process))
    settle()
    return truth(terminal.kill(), None)


@everywhere
def resumed_after_kill(start):
    """Killed in mid-turn, then resumed with nothing typed: the transcript still ends in an open turn."""
    terminal = stage.thinking(start(*start.own_process))
    settle()
    again = {"claude": f"--resume {terminal.session}", "codex": f"resume {terminal.session}", "pi": "--continue"}
    found = truth(terminal.kill().launch(again[start.runtime]).rest("mock: think|HANG"), "idle")
    return stage.cannot_know(found, "session") if start.runtime == "pi" else found


@everywhere
def suspended(start):
    """Stopped with Ctrl-Z in mid-turn: alive, and doing nothing."""
    return truth(stage.thinking(start(*start.own_process)).press("C-z").see("Stopped"), "idle")


@everywhere
def terminal_closed(start):
    """Its terminal was closed during a command."""
    return truth(sleeping(start(*start.own_process)).close(), None)


@everywhere
def two_in_one_folder(start):
    """The older of two sessions in one folder runs a command, and the newer has replied."""
    busy = truth(sleeping(start()), "working", command="sleep 600")
    return [busy, truth(start().greet(), "idle", last_words="Hello there.")]


@everywhere
def home_elsewhere(start):
    """Started with a home that only its own environment names."""
    return truth(sleeping(start(env=start.other_home())), "working", command="sleep 600")


@everywhere
def parallel_commands(start):
    """Of three commands in one response, one has finished."""
    terminal = start().play("parallel echo quick | sleep 600 | sleep 601").running("sleep 600").running("sleep 601")
    return truth(terminal, "working", command=["sleep 600", "sleep 601"])


@everywhere
def quoted_command(start):
    """A command with both kinds of quotes in it is running."""
    return truth(start().play(f"run {ODD_COMMAND}").running("sleep 600"), "working", command=ODD_COMMAND)


@everywhere
def shell_line_running(start):
    """The person's own `!` line is running."""
    terminal = start().greet()
    terminal.press("!").prompt("sleep 600") if start.runtime == "claude" else terminal.prompt("!sleep 600")
    return truth(terminal.running("sleep 600"), "working", command="sleep 600")


@situation(*RUNTIMES, folder="café déjà_vu (2.0)")
def odd_folder(start):
    """It has replied, in a folder with spaces and accents."""
    return truth(start().greet(), "idle", last_words="Hello there.", name="café déjà_vu (2.0)")


@everywhere
def linked_folder(start):
    """It has replied, in a folder that the person entered through a link."""
    link = start.cwd.with_name("link")
    link.symlink_to(start.cwd)
    return truth(start(folder=link).greet(), "idle", last_words="Hello there.")


@everywhere
def deleted_folder(start):
    """Its folder was deleted while the model was thinking."""
    terminal = stage.thinking(start())
    shutil.rmtree(start.cwd)
    return truth(terminal, "working")


@everywhere
def brought_back(start):
    """Stopped with Ctrl-Z during a command, then brought back with `fg`."""
    terminal = sleeping(start(*start.own_process)).press("C-z").see("Stopped").press("fg", "Enter")
    terminal.until("it go on", lambda: terminal.state() != "T")
    return truth(terminal, "working", command="sleep 600")


@everywhere
def one_shot_running(start):
    """`claude -p`, `codex exec` or `pi -p` is running a command."""
    terminal = start(*stage.one_shot(start.runtime, "run sleep 600"), ready=False).running("sleep 600")
    return truth(terminal, "working", command="sleep 600")


@everywhere
def one_shot_done(start):
    """A one-shot has ended."""
    terminal = start(*stage.one_shot(start.runtime, "run sleep 1", "say Over."), ready=False)
    return truth(terminal.see(r"Over\.").gone(), None)


@everywhere
def mcp_server(start):
    """One turn is over, and an MCP server runs beside it."""
    return truth(start.with_server(), "idle")


@everywhere
def piped_command(start):
    """A pipeline is running."""
    return truth(start().play("run sleep 600 | wc -l").running("sleep 600"), "working", command="sleep 600 | wc -l")


@everywhere
def idle_terminal_closed(start):
    """Its terminal was closed after a turn."""
    return truth(start().greet().close(), None)


@everywhere
def second_turn(start):
    """It was interrupted while thinking, and runs a command for the next prompt."""
    terminal = (
        stage.thinking(start().greet()).wait(0.3).press("Escape").rest("(?i)interrupted|aborted|─\n❯.mock: think")
    )
    return truth(sleeping(terminal.press("C-u")), "working", command="sleep 600", last_words="Hello there.")
