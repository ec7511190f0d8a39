"""pi's own situations, without turnminder's extension."""

import json
import os
import time

from rig.situations.stage import cannot_know, situation, sleeping, thinking, truth
from rig.terminals import PI_ASKING, family

pi = situation("pi")


def patient(start):
    """A home whose first retry comes after an hour."""
    env = start.other_home()
    settings = env["PI_CODING_AGENT_DIR"] / "settings.json"
    retry = {"retry": {"baseDelayMs": 3600000, "maxAgentDelayMs": 3600000}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | retry))
    return env


@pi
def question(start):
    """An extension's tool shows a choice; the file has only a call without a result."""
    return truth(start(*PI_ASKING).play("ask").see("→ Red"), "waiting", "question", "Which colour?")


@pi
def permission(start):
    """An extension asks before a command; the file reads as if it ran, but pi has no child."""
    terminal = start(*PI_ASKING).play("run sleep 600 # gated").see("Run this")
    return truth(terminal, "waiting", "permission", "Run: sleep 600 # gated")


@pi
def approved(start):
    """The person said yes to an extension, and the command runs."""
    terminal = start(*PI_ASKING).play("run sleep 600 # gated").choose("Enter", "Run this").running("sleep 600")
    return truth(terminal, "working", command="sleep 600 # gated")


@pi
def interrupted_command(start):
    """Escape during a command, which ends the command too."""
    return truth(sleeping(start()).press("Escape").rest("aborted"), "idle")


@pi
def retrying(start):
    """The provider failed, and pi counts down to a retry."""
    return truth(start(env=patient(start)).play("fail 500").see("Retrying"), "working")


@pi
def retry_cancelled(start):
    """The person cancelled a retry, which writes nothing, and the time for it has passed."""
    terminal = start().play("fail 500").see("Retrying").press("Escape").rest("(?i)cancelled")
    return truth(terminal.wait(5), "idle")


@pi
def cleared(start):
    """After /new with nothing typed, which writes nothing: the row keeps the old session's id."""
    return truth(start().greet().clear(), "idle")


@pi
def cleared_then_working(start):
    """After /new, the model thinks in a second session of the same process."""
    return truth(thinking(start().greet().clear()), "working", last_words=None)


@pi
def continued_then_working(start):
    """Left, continued by a new process and prompted: the model thinks."""
    return truth(thinking(start().greet().quit().launch("--continue")), "working", last_words="Hello there.")


@pi
def two_without_commands(start):
    """The older of two in one folder was prompted last and thinks; the newer has replied."""
    older = start()
    newer = truth(start().greet(), "idle", last_words="Hello there.")
    thinking(older)
    (session,) = set(older.pi_sessions()) - {newer["session"]}
    return [truth(older, "working", last_words=None) | {"session": session}, newer]


@pi
def fresh_beside_killed(start):
    """Of two in one folder, the one that was prompted was killed in mid-turn; the other was never used."""
    unused = truth(start(), "idle")
    time.sleep(1)
    return [unused, truth(thinking(start()).kill().wait(12), None)]


@pi
def renamed(start):
    """The person named the session."""
    return truth(start().greet().prompt("/name billing fix").see("name set"), "idle", name="billing fix")


@pi
def background_command(start):
    """The turn is over; the command that it put in the background is no longer pi's."""
    return truth(start().play("background sleep 600").running("sleep 600").rest("All done"), "idle")


@pi
def no_session_command(start):
    """With --no-session, which writes no file, a command is running."""
    return truth(sleeping(start("--no-session")), "working", command="sleep 600")


@pi
def no_session_thinking(start):
    """With --no-session, the model thinks: only an open connection hints at it."""
    return cannot_know(truth(thinking(start("--no-session")), "working"), "activity")


@pi
def forked(start):
    """After /clone, the model thinks in a copy of the session."""
    return truth(thinking(start().greet().prompt("/clone").see("(?i)cloned")), "working", last_words="Hello there.")


@pi
def continued_beside_another(start):
    """One has replied, and a second in the folder has continued an older session, in which the model thinks."""
    old = start().greet().quit()
    session = old.session
    resting = truth(start().greet("Again."), "idle", last_words="Again.")
    return [resting, truth(thinking(old.launch(["--session", session])), "working") | {"session": session}]


@pi
def second_cleared(start):
    """Of two in one folder that have replied, one has gone on to a new session, in which the model thinks."""
    first = truth(start().greet().wait(6), "idle")  # until its connection has closed
    return [first, truth(thinking(start().greet("Again.").clear()), "working")]


@pi
def back_after_new(start):
    """After /new and a command there, the person went back with /resume, and the model thinks."""
    terminal = start().greet()
    first = terminal.session
    terminal.clear().greet("Again.", "run sleep 0.5").prompt("/resume").see("SAY Hello there")
    terminal.press("Down", "Enter").see("Resumed session")
    return truth(thinking(terminal), "working", last_words="Hello there.") | {"session": first}


@pi
def nested(start):
    """Its command is another pi, which writes a session of its own in the same folder."""
    terminal = start().play("run pi -p $(echo hang | tr a-z A-Z)")
    first, _ = terminal.until("a second session", lambda: len(found := terminal.pi_sessions()) == 2 and found)
    return truth(terminal, "working", command="pi -p $(echo hang | tr a-z A-Z)") | {"session": first}


@pi
def behind_a_script(start):
    """Started by the person's own script called `pi`, it runs a command."""
    script = start.cwd / "bin/pi"
    script.parent.mkdir()
    script.write_text('#!/bin/sh\nPATH=${PATH#*:} pi "$@"\nexit\n')
    script.chmod(0o755)
    terminal = start(env={"PATH": f"{script.parent}:{os.environ['PATH']}"})
    terminal.pid = family(terminal.pid)[0]["pid"]
    return truth(sleeping(terminal), "working", command="sleep 600")
