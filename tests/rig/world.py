"""A scratch home with the three CLIs set up against mock models, and the verbs of a person who uses turnminder."""

import json
import os
import sqlite3
import subprocess
import threading
import time
from pathlib import Path

from rig.mocks import claude, codex, pi

HOME = Path.home()
DATA = HOME / ".local/share/turnminder"
RUNTIMES = ["claude", "codex", "pi"]
MODELS = {"claude": "sonnet", "codex": "gpt-6.3-astra", "pi": "mock-1"}


def until(what, condition, patience=40):
    """Polls for a true value and returns it."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never saw {what() if callable(what) else what}"
        time.sleep(0.05)
    return result


def processes():
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            head, _, tail = (folder / "stat").read_text().rpartition(") ")
            stat = tail.split()
            found.append(
                {
                    "pid": int(folder.name),
                    "ppid": int(stat[1]),
                    "name": head.partition("(")[2],
                    "state": stat[0],
                    "tty": int(stat[4]),
                    "start": int(stat[19]),
                    "cwd": os.readlink(folder / "cwd"),
                    "argv": (folder / "cmdline").read_text(errors="replace").rstrip("\0").split("\0"),
                }
            )
        except OSError:
            pass  # gone, or a zombie
    return sorted(found, key=lambda process: process["pid"])


def running(command):
    return [process["pid"] for process in processes() if process["argv"] == command.split()]


def store_is_whole():
    return sqlite3.connect(DATA / "store.sqlite").execute("pragma integrity_check").fetchone() == ("ok",)


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def script(runtime, *steps):
    """One script in each mock's own words. A step is a verb, then a space and its argument."""
    words = {
        "claude": {"say": "reply", "run": "bash", "ask": "question", "hang": "think", "fail": "error"},
        "codex": {"say": "SAY", "run": "RUN", "ask": "ASK", "hang": "HANG", "fail": "FAIL", "write": "PATCH"},
        "pi": {"say": "SAY", "run": "RUN", "ask": "ASK", "hang": "HANG", "fail": "FAIL"},
    }[runtime]

    def step(text):
        verb, _, rest = text.partition(" ")
        match verb, runtime:
            case "escalate", "codex":
                return f"ESCALATE {rest}"
            case "escalate", _:
                verb = "run"
            case "background", "codex":
                return f"BACKGROUND {rest}"
            case "background", "pi":
                return f"RUN {rest} >/dev/null 2>&1 &"
            case "write", "pi":
                return "TOOL write " + json.dumps({"path": rest, "content": "hello\n"})
            case "parallel", "pi":
                return "RUN " + rest.replace(" | ", " ALSO ")
            case "parallel", "codex":
                calls = ", ".join(f"tools.exec_command({json.dumps({'cmd': each})})" for each in rest.split(" | "))
                return f"JS for (const result of await Promise.all([{calls}])) text(result);"
            case "mcp", _:
                return f"{'tool' if runtime == 'claude' else 'TOOL'} mcp__turnminder__{rest}"
        return f"{words.get(verb, verb)} {rest}".strip()

    return "mock: " + " ;; ".join(map(step, steps)) if runtime == "claude" else " THEN ".join(map(step, steps))


class Watch:
    """A running `turnminder watch --json`. `events` grows as it prints."""

    def __init__(self):
        self.process = subprocess.Popen(["turnminder", "watch", "--json"], stdout=subprocess.PIPE, text=True)
        self.events = [json.loads(self.process.stdout.readline())]
        threading.Thread(
            target=lambda: [self.events.append(json.loads(line)) for line in self.process.stdout], daemon=True
        ).start()

    def of(self, event):
        return [each.get(event, each) for each in list(self.events) if each["event"] == event]

    def notice(self, kind, patience=40):
        return until(
            f"the notice {kind}", lambda: [each for each in self.of("notice") if each["kind"] == kind], patience
        )[-1]

    def stop(self):
        self.process.terminate()
        self.process.wait(10)


class World:
    def __init__(self):
        self.mocks = {"claude": claude.Mock().start(), "codex": codex.Mock(), "pi": pi.Mock()}
        self.trusted = []
        self.config = HOME / ".config/turnminder/config.toml"
        os.environ.update(
            ANTHROPIC_BASE_URL=self.mocks["claude"].url,
            ANTHROPIC_API_KEY="dummy-key",
            DISABLE_AUTOUPDATER="1",
            PI_OFFLINE="1",
        )
        for folder in (".claude", ".codex", ".pi/agent"):
            (HOME / folder).mkdir(parents=True)
        (HOME / ".codex/config.toml").write_text(self.mocks["codex"].config())
        (HOME / ".pi/agent/models.json").write_text(json.dumps(self.mocks["pi"].models()))
        (HOME / ".pi/agent/settings.json").write_text(json.dumps({"defaultProvider": "mock", "defaultModel": "mock-1"}))
        (HOME / ".gitconfig").write_text("[user]\nname = Test\nemail = test@localhost\n[init]\ndefaultBranch = main\n")
        self.project = self.repository("api")

    def repository(self, name):
        """A git repository with one commit, which the person trusts in Claude Code and Codex."""
        folder = HOME / "projects" / name
        folder.mkdir(parents=True)
        (folder / "notes.txt").write_text("one\ntwo\nthree\n")
        (folder / ".gitignore").write_text(".env\nbuild/\n")
        git(folder, "init", "-q")
        git(folder, "add", ".")
        git(folder, "commit", "-qm", "Start")
        self.trust(folder)
        return folder

    def trust(self, folder):
        """Skips the welcome, key and trust dialogs of a terminal in this folder."""
        self.trusted.append(str(folder))
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy-key"], "rejected": []},
            "projects": {each: {"hasTrustDialogAccepted": True} for each in self.trusted},
        }
        # A running Claude Code takes a half-written file for a damaged one.
        (fresh := HOME / ".claude.json.new").write_text(json.dumps(state))
        fresh.replace(HOME / ".claude.json")
        with open(HOME / ".codex/config.toml", "a") as config:
            config.write(f'\n[projects.{json.dumps(str(folder), ensure_ascii=False)}]\ntrust_level = "trusted"\n')

    def settings(self, text):
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.config.write_text(text)

    def call(self, *arguments, **options):
        options = {"cwd": self.project, "capture_output": True, "text": True, "timeout": 120, **options}
        return subprocess.run(["turnminder", *map(str, arguments)], **options)

    def run(self, *arguments, **options):
        """The JSON of a command that must succeed."""
        done = self.call("--json", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, *arguments, **options):
        done = self.call(*arguments, **options)
        assert done.returncode == 1, (done.returncode, done.stdout, done.stderr)
        return done.stderr

    def dispatch(self, runtime, *steps, name="ada", flags=()):
        job = script(runtime, *steps)
        return self.run("helper", "dispatch", name, job, "--runtime", runtime, "--model", MODELS[runtime], *flags)

    def helper(self, number=1):
        return next(agent for agent in self.run("status")["agents"] if agent["id"] == f"helper:{number}")

    def settled(self, number=1):
        """The helper once it has replied, ended or asked."""
        return self.run("helper", "wait", number, "--timeout", "90s")["agents"][0]

    def question(self):
        return until("a question", lambda: self.run("question", "list"))[0]

    def requests(self, runtime):
        mock = self.mocks[runtime]
        if runtime == "claude":
            return [body for step, body in mock.seen if step != "side"]
        return [turn["body"] for turn in mock.turns]

    def heard(self, runtime):
        """All that the model was sent in its last request, as text."""
        return json.dumps(self.requests(runtime)[-1:], ensure_ascii=False)
