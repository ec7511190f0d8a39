"""Fabricated Codex and pi sessions, to stand beside the Claude Code ones."""

import fcntl
import os
import shutil
import subprocess
import termios
import time

from bench.fleet import FILLER, compact, iso, new_id
from rig.world import HOME


def stand_in(name, cwd, files=()):
    """A copy of cat that waits on its own terminal, under the CLI's name and with its files open."""
    program = HOME / "fleet" / name
    if not program.exists():
        shutil.copy(shutil.which("cat"), program)
    _, terminal = os.openpty()
    subprocess.Popen(
        [name],
        executable=program,
        cwd=cwd,
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        pass_fds=[file.fileno() for file in files],
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.close(terminal)


def write(path, first, turn, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = "".join(compact({"timestamp": iso(time.time()), **line}) + "\n" for line in turn)
    path.write_text(compact({"timestamp": iso(time.time()), **first}) + "\n" + lines * (size // len(lines) + 1))
    return path


def codex(cwd, size, live):
    thread = new_id()

    def event(kind, **fields):
        return {"type": "event_msg", "payload": {"type": kind, **fields}}

    command = {
        "type": "CommandExecution",
        "command": ["/bin/bash", "-lc", "cargo test"],
        "aggregated_output": FILLER[:4000],
    }
    turn = [
        event("task_started"),
        event("item_completed", item={"type": "UserMessage", "content": [{"text": "Tidy the parser"}]}),
        event("item_completed", item=command),
        event("item_completed", item={"type": "AgentMessage", "content": [{"text": "The parser is tidy."}]}),
        event("task_complete"),
    ]
    meta = {"id": thread, "session_id": thread, "cwd": cwd, "base_instructions": {"text": FILLER[:19000]}}
    folder = HOME / ".codex/sessions" / time.strftime("%Y/%m/%d")
    rollout = write(
        folder / f"rollout-{time.strftime('%Y-%m-%dT%H-%M-%S')}-{thread}.jsonl",
        {"type": "session_meta", "payload": meta},
        turn,
        size,
    )
    if not live:
        return os.utime(rollout, (time.time() - 5 * 86400,) * 2)
    (HOME / ".codex/thread-writer-locks").mkdir(exist_ok=True)
    with open(HOME / f".codex/thread-writer-locks/{thread}.lock", "w") as lock, open(rollout, "a") as file:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stand_in("codex", cwd, [lock, file])


def pi(cwd, size, live):
    def message(role, **fields):
        return {"type": "message", "message": {"role": role, **fields}}

    call = {"type": "toolCall", "id": "1", "name": "bash", "arguments": {"command": "cargo test"}}
    turn = [
        message("user", content="Tidy the parser"),
        message("assistant", content=[call], stopReason="toolUse"),
        message("toolResult", toolCallId="1", content=FILLER[:4000]),
        message("assistant", content=[{"type": "text", "text": "The parser is tidy."}], stopReason="stop"),
    ]
    if live:
        stand_in("pi", cwd)
    session = new_id()
    path = (
        HOME
        / ".pi/agent/sessions"
        / f"-{cwd.replace('/', '-')}--"
        / f"{iso(time.time()).replace(':', '-')}_{session}.jsonl"
    )
    write(path, {"type": "session", "version": 3, "id": session, "cwd": cwd}, turn, size)
    if not live:
        os.utime(path, (time.time() - 5 * 86400,) * 2)
