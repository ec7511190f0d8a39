"""What every situation is made with."""

import inspect
import json
import shutil
import time
from pathlib import Path

from rig.terminals import Terminal
from rig.world import HOME, RUNTIMES, script

SITUATIONS = {runtime: {} for runtime in RUNTIMES}
HOME_VARIABLES = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME", "pi": "PI_CODING_AGENT_DIR"}
SET_UP = {
    "claude": [".claude.json"],
    "codex": [".codex/config.toml"],
    "pi": [".pi/agent/models.json", ".pi/agent/settings.json"],
}
# What the runtimes write about their sessions, below a home.
SESSION_FILES = ["sessions/**/*.json*", "projects/**/*.jsonl", "thread-writer-locks/0*.lock", "session_index.jsonl"]
SERVER = str(Path(__file__).with_name("server.mjs"))
THINKING = {"claude": "esc to interrupt", "codex": r"Hmm\.", "pi": r"Hmm\."}


def situation(*runtimes, folder=None):
    """Registers a set-up. Its docstring says what happened, and it returns one truth or several."""

    def register(set_up):
        name = set_up.__name__.replace("_", "-")
        for runtime in runtimes:
            SITUATIONS[runtime][name] = (set_up, folder or name)
        return set_up

    return register


def truth(terminal, activity, waiting_for=None, question=None, command=None, background=None, **shown):
    """An activity of None is a session that has ended. `shown` has further fields of the row."""
    commands = [command] if isinstance(command, str) else command or []
    return {
        "session": terminal.session,
        "pid": terminal.pid,
        "cwd": str(terminal.cwd.resolve()),
        "activity": activity,
        "waiting_for": waiting_for,
        "question": question,
        "commands": {text: False for text in commands} | ({background: True} if background else {}),
        "shown": shown,
    }


def cannot_know(truth, *fields):
    """The row must say `unknown` for this activity, and leave these other fields out."""
    truth["shown"] |= {field: "unknown" if field == "activity" else None for field in fields}
    return truth


def thinking(terminal):
    return terminal.play("hang").see(THINKING[terminal.runtime])


def sleeping(terminal):
    return terminal.play("run sleep 600").running("sleep 600")


def one_shot(runtime, *steps):
    return ["exec" if runtime == "codex" else "-p", script(runtime, *steps)]


def homes():
    return [HOME / ".claude", HOME / ".codex", HOME / ".pi/agent", *HOME.glob(".elsewhere/*")]


def session_files():
    return sorted(path for home in homes() for pattern in SESSION_FILES for path in home.glob(pattern))


def settle():
    """The files trail the screen. Waits until they stop changing, whatever they say, for two seconds at most."""

    def stamps():
        try:
            return [(path, path.stat().st_mtime_ns) for path in session_files()]
        except OSError:
            return object()

    before = stamps()
    for _ in range(5):
        time.sleep(0.4)
        if before == (before := stamps()):
            return


class Stage:
    """One situation's folder. Calling it opens a terminal there."""

    def __init__(self, world, runtime, name):
        self.world, self.runtime, self.name = world, runtime, name
        self.set_up, folder = SITUATIONS[runtime][name]
        self.cwd = world.repository(f"{runtime}/{folder}")
        # Codex's daemon would carry on with a turn whose terminal is killed or suspended.
        self.own_process = ["--no-daemon"] if runtime == "codex" else []

    def __call__(self, *arguments, folder=None, env=None, allow="Bash", ready=True):
        if self.runtime == "claude":
            # Otherwise a command moves to the background after two minutes.
            env = {"BASH_DEFAULT_TIMEOUT_MS": "600000", **(env or {})}
            arguments = [*arguments, *(["--allowedTools", allow] if allow else [])]
        return Terminal(self.world, self.runtime, folder or self.cwd, arguments, env, ready)

    def other_home(self):
        """The environment for a second home of this runtime, set up like the first."""
        home = HOME / ".elsewhere" / f"{self.runtime}-{self.name}"
        home.mkdir(parents=True)
        for path in SET_UP[self.runtime]:
            shutil.copy(HOME / path, home)
        return {HOME_VARIABLES[self.runtime]: home}

    def with_server(self, *arguments, **options):
        """A terminal with an MCP server, whose process is a child of the CLI's and no command."""
        env, server = self.other_home(), {"command": "node", "args": [SERVER]}
        (home,) = env.values()
        (home / "mcp.json").write_text(json.dumps({"mcpServers": {"least": server}}))
        if self.runtime == "codex":
            with open(home / "config.toml", "a") as config:
                config.write(f'[mcp_servers.least]\ncommand = "node"\nargs = ["{SERVER}"]\n')
        arguments += ("--mcp-config", home / "mcp.json") if self.runtime == "claude" else ()
        return self(*arguments, env=env, **options).greet().running(f"node {SERVER}")

    def reach(self):
        truths = self.set_up(self)
        about = {"situation": self.name, "runtime": self.runtime, "note": inspect.getdoc(self.set_up)}
        return [about | each for each in (truths if isinstance(truths, list) else [truths])]
