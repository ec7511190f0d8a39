"""Records scenes of the real CLIs for the quick suite, which replays them in crates/runtimes/tests/situations.rs.

    cd tests && python -m rig.record [SCENE ...]

Each scene runs in a seal of its own. It is first held against `turnminder status`, and the faults are printed.
A recording has the truths, the clock, the process table, the session files and the replies of Codex's daemon.
The vendors' prose and anything long becomes `<filler N>`, which the replay turns back into N bytes.
"""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from rig.codex_daemon import Daemon
from rig.situations import arrange, faults, scenes
from rig.situations.stage import homes, session_files
from rig.world import HOME, World, processes

TESTS = Path(__file__).resolve().parents[1]
VARIABLES = re.compile(r"HOME$|CLAUDE_CONFIG_DIR|CODEX_(HOME|THREAD_ID|TOOL_CALL_ID)|PI_(SESSION|CODING_AGENT)_")
OUR_WORDS = re.compile(r"mock: |sleep 60\d|Which colour|linger|pi -p |\*\*\* Begin Patch|(HANG|RUN|SAY|ASK)\b")
# Prompts, tool schemas and the like, none of which says what a session is doing.
VENDOR_KEYS = {"attachment", "shape", "blob", "tools", "base_instructions", "state", "replacement_history", "sections"}
VENDOR_KEYS |= {
    "permission_profile",
    "file_system_sandbox_policy",
    "pidDomain",
    "rendered",
    "parameters",
    "description",
}
# Both CLIs wrap a command in set-up code of their own, of which a reader needs only the two ends.
WRAPPERS = [r"(?s)(^source \S+ )(.*)( && eval '.*)", r"(?s)^()(.*shell_snapshots.*)(\nexec '.*)"]
LISTENING, ESTABLISHED = "0A", "01"


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def filler(value):
    return f"<filler {len(compact(value).encode()) - 2}>"


def scrub(value):
    if isinstance(value, dict):
        is_bulk = lambda key, item: key in VENDOR_KEYS and "queued_command" not in str(item)  # noqa: E731
        return {key: filler(item) if is_bulk(key, item) else scrub(item) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if not isinstance(value, str):
        return value
    if len(value) > 400 or (len(value.split()) > 7 and not OUR_WORDS.search(value)):
        marker = re.match(r"(<[\w -]+>)?", value)[0]
        return marker + filler(value[len(marker) :])
    return value


def scrub_argument(argument):
    if found := next(filter(None, (re.match(wrapper, argument) for wrapper in WRAPPERS)), None):
        return f"{found[1]}: shell_snapshots{found[3]}"
    is_installed = (
        argument.startswith("/") and not argument.startswith(("/bin/", "/home/user/")) and " " not in argument
    )
    return f"/opt/{os.path.basename(argument)}" if is_installed else scrub(argument)


def environment(block):
    """The variables that a reader looks at. Of PATH, that is what a runtime adds below the home."""
    variables = dict(entry.partition("=")[::2] for entry in block.split("\0"))
    added = [
        folder
        for folder in variables.get("PATH", "").split(":")
        if folder.startswith((f"{HOME}/.pi", f"{HOME}/.elsewhere/pi"))
    ]
    return {name: value for name, value in variables.items() if VARIABLES.match(name)} | {"PATH": ":".join(added)}


def process_table():
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    for process in processes():
        folder = Path(f"/proc/{process['pid']}")
        with suppress(OSError):
            descriptors = {int(link.name): os.readlink(link) for link in (folder / "fd").iterdir()}
            sockets = [row for row in rows if f"socket:[{row[9]}]" in descriptors.values()]
            if process["cwd"].startswith(str(HOME)) or process["name"] == "codex":
                yield process | {
                    "started": int((booted + process["start"] / os.sysconf("SC_CLK_TCK")) * 1000),
                    "cwd": process["cwd"].removesuffix(" (deleted)"),
                    "argv": [scrub_argument(argument) for argument in process["argv"]],
                    "environment": environment((folder / "environ").read_text(errors="replace")),
                    "files": sorted(
                        {path for path in descriptors.values() if re.search(r"\.(lock|jsonl)$|^/dev/null", path)}
                    ),
                    "ports": [int(row[1].partition(":")[2], 16) for row in sockets if row[3] == LISTENING],
                    "connected": any(row[3] == ESTABLISHED for row in sockets),
                }


def daemon_replies(home):
    """Each answer that a watcher may ask for, with the requests that the daemon sends after it."""
    with suppress(OSError), Daemon(home) as daemon:

        def reply(method, thread, **params):
            result = daemon.call(method, threadId=thread, **params)
            if method == "thread/resume":
                result = {}
                time.sleep(0.3)
                daemon.call("thread/loaded/list")
            then, daemon.requests = daemon.requests, []
            return {"home": str(home), "method": method, "thread": thread, "result": scrub(result), "then": scrub(then)}

        for thread in daemon.call("thread/loaded/list")["data"]:
            yield (read := reply("thread/read", thread))
            yield reply("mcpServerStatus/list", thread, serverName="codex_tui", detail="toolsAndAuthOnly")
            if read["result"] and read["result"]["thread"]["status"].get("activeFlags"):
                yield reply("thread/resume", thread, excludeTurns=True)
                yield reply("thread/turns/list", thread, limit=1, itemsView="full")


def rows_of(truths):
    """A recording's lines, each with one key that says what it is. A `line` belongs to the `file` before it."""
    yield from ({"truth": truth} for truth in truths)
    yield from ({"process": process} for process in process_table())
    for path in [*session_files(), *HOME.glob(".elsewhere/pi-*/settings.json")]:
        yield {"file": {"path": str(path), "modified": path.stat().st_mtime_ns // 10**6}}
        lines = [path.read_text()] if path.suffix == ".json" else path.read_text().split("\n")
        yield from ({"line": scrub(json.loads(line))} for line in lines if line)
    yield from ({"reply": reply} for home in homes() for reply in daemon_replies(home))
    yield {"now": time.time_ns() // 10**6}


def record(scene):
    world = World()
    truths = arrange(world, *scenes()[scene])
    found = faults(world.run("status"), truths)
    print(f"{scene}: {len(truths)} truths, {len(found)} faults", *found, sep="\n  ")
    text = "".join(compact(row) + "\n" for row in rows_of(truths))
    (TESTS / "recordings").mkdir(exist_ok=True)
    (TESTS / f"recordings/{scene}.jsonl").write_text(text.replace(str(TESTS.parent), "/opt/turnminder"))
    return bool(found)


if __name__ == "__main__":
    if "TURNMINDER_SEALED" in os.environ:
        sys.exit(record(sys.argv[1]))
    command = [TESTS / "bin/sealed", sys.executable, "-m", "rig.record"]
    sys.exit(max(subprocess.call([*command, scene], cwd=TESTS) for scene in sys.argv[1:] or scenes()))
