"""The real CLIs in tmux panes, and a person's hands. Most verbs return the terminal, so they chain."""

import json
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from pathlib import Path

from rig.world import HOME, processes, script, until

# pi's arguments for an extension that asks: the step `ask`, and any command that ends in "# gated".
PI_ASKING = ["-e", str(Path(__file__).with_name("asking.ts"))]
READY = {"claude": r"─\n❯", "codex": r"GPT.* · [~/]", "pi": r"mock-1"}
PATIENCE = 40
# A new Codex thread is known only by the lock that appears, so one opens at a time.
OPENING = threading.Lock()


def tmux(*arguments, **options):
    command = ["tmux", "-u", "-f", "/dev/null", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options).stdout


def family(root):
    """The processes below `root`, parents first."""
    table, found = processes(), [{"pid": root}]
    for parent in found:
        found += [process for process in table if process["ppid"] == parent["pid"]]
    return found[1:]


class Terminal:
    """A shell in a pane, with the CLI started from it. `ready=False` is for one-shots, which draw no prompt."""

    def __init__(self, world, runtime, folder=None, arguments=(), env=None, ready=True):
        self.world, self.runtime, self.cwd = world, runtime, Path(folder or world.project)
        self.env, self.pid, self.thread = env or {}, None, None
        shell = f"cd {shlex.quote(str(self.cwd))} && exec env PS1='shell$ ' HISTFILE= bash --norc"
        pane = tmux("new-session", "-dP", "-F", "#{pane_id} #{pane_pid}", "-x", 140, "-y", 50, shell).split()
        self.pane, self.shell = pane[0], int(pane[1])
        self.launch(arguments, ready)

    def launch(self, arguments=(), ready=True):
        """Starts the CLI from the shell: again, once the last one has gone."""
        arguments = shlex.split(arguments) if isinstance(arguments, str) else list(map(str, arguments))
        if self.runtime == "claude" and "--permission-mode" not in arguments:
            arguments = ["--permission-mode", "manual", *arguments]
        line = shlex.join(["env", *(f"{name}={value}" for name, value in self.env.items()), self.runtime, *arguments])

        def start():
            self.see(r"shell\$").press("C-u").press("-l", r"printf '\ec'").press("Enter")
            self.until("a clean screen", lambda: self.screen().strip() == "shell$")
            self.press("-l", "clear; " + line).press("Enter")
            self.pid = self.until("the CLI's process", self.own_process)
            if ready:
                self.see(READY[self.runtime])

        if self.runtime == "codex" and "resume" not in arguments:
            self.new_thread(start)
        else:
            start()
        if self.runtime == "claude" and ready:
            self.until("the session file", lambda: self.session)
        return self

    def own_process(self):
        return next((each["pid"] for each in family(self.shell) if each["name"].startswith(self.runtime)), None)

    def new_thread(self, opening):
        """Notes the Codex thread that `opening()` brings about."""

        def locks():
            return set(Path(self.env.get("CODEX_HOME", HOME / ".codex")).glob("thread-writer-locks/0*.lock"))

        with OPENING:
            before = locks()
            opening()
            self.thread = min(self.until("a new thread", lambda: locks() - before)).stem
        return self

    @property
    def session(self):
        """The runtime's id for the conversation; for pi, of the newest file of this folder."""
        if self.runtime == "claude":
            home = Path(self.env.get("CLAUDE_CONFIG_DIR", HOME / ".claude"))
            try:
                self.thread = json.loads((home / f"sessions/{self.pid}.json").read_text())["sessionId"]
            except (OSError, ValueError):
                pass  # not there yet, being rewritten, or gone with its process
        elif self.runtime == "pi":
            self.thread = [None, *self.pi_sessions()][-1]
        return self.thread

    def pi_sessions(self):
        """The ids of this folder's session files, the oldest first."""
        home = Path(self.env.get("PI_CODING_AGENT_DIR", HOME / ".pi/agent"))
        folder = "-" + str(self.cwd.resolve()).replace("/", "-") + "--"
        return [path.stem.partition("_")[2] for path in sorted((home / "sessions" / folder).glob("*.jsonl"))]

    def screen(self):
        return tmux("capture-pane", "-p", "-t", self.pane)

    def until(self, what, condition):
        return until(lambda: f"{what} in {self.cwd}:\n{self.screen().rstrip()}", condition, PATIENCE)

    def see(self, pattern, times=1):
        self.until(repr(pattern), lambda: len(re.findall(pattern, self.screen())) >= times)
        return self

    def rest(self, pattern):
        """Waits until `pattern` is on the screen and no spinner is."""
        spinner = r"esc to interrupt|Working"
        self.until(f"{pattern!r} at rest", lambda: re.search(pattern, s := self.screen()) and not re.search(spinner, s))
        return self

    def wait(self, seconds):
        time.sleep(seconds)
        return self

    def press(self, *keys):
        tmux("send-keys", "-t", self.pane, *keys)
        return self

    def choose(self, key, dialog):
        """A dialog ignores keys just after it opens, so this presses until the text `dialog` is gone."""

        def closed():
            self.press(key)
            deadline = time.monotonic() + 1
            while dialog in self.screen() and time.monotonic() < deadline:
                time.sleep(0.05)
            return dialog not in self.screen()

        self.see(re.escape(dialog)).until("the dialog close", closed)
        return self

    def paste(self, text):
        tmux("load-buffer", "-b", self.pane, "-", input=text)
        tmux("paste-buffer", "-p", "-d", "-b", self.pane, "-t", self.pane)
        return self

    def type(self, text):
        """Leaves `text` in the input box. Codex gets a paste: after fast typing it takes Enter for a line break."""
        self.paste(text) if self.runtime == "codex" else self.press("-l", "--", text)
        box = {"claude": r"─\n[❯!]\s*", "codex": r"[›!] ?", "pi": r"─\n\s*"}[self.runtime]
        return self.see(box + re.escape(text.removeprefix("!")[:60] if self.runtime == "codex" else text[:60]))

    def prompt(self, text):
        """Types and enters a prompt, a /command or a !line."""
        if self.runtime == "codex" and text[0] == "/":
            return self.slash_command(text)
        self.type(text).press("Enter")
        # Codex ignores Enter while it opens a thread, and its input box is the last line with that mark.
        began = time.monotonic()
        while self.runtime == "codex" and text[0] != "!" and time.monotonic() - began < PATIENCE:
            if not self.screen().rpartition("› ")[2].startswith(text[:60]):
                break
            self.wait(0.05) if time.monotonic() - began < 2 else self.press("Enter").wait(1)
        return self

    def slash_command(self, text):
        """Codex draws a turn's last words a moment before it takes commands again, so a refused one is repeated."""

        def refusals():
            return self.screen().count("is disabled while a task is in progress")

        def taken():
            before = refusals()
            self.type(text).press("Enter").wait(0.5)
            return refusals() <= before

        self.until(f"{text} taken", taken)
        return self

    def play(self, *steps):
        """Prompts with a script for the mock model."""
        return self.prompt(script(self.runtime, *steps))

    def greet(self, words="Hello there.", *steps):
        """One whole turn: these steps, and then the words."""
        answer = {"claude": "● {}", "codex": r"• {0}\s+(└ Tip[\s\S]*)?Worked for|Worked for.*\s+• {0}", "pi": r"\n {}"}[
            self.runtime
        ]
        return self.play(*steps, f"say {words}").rest(answer.format(re.escape(words)))

    def clear(self):
        """Begins a new conversation in the same process."""
        if self.runtime == "codex":
            return self.new_thread(lambda: self.prompt("/new").choose("Enter", "Where should the new conversation"))
        if self.runtime == "pi":
            return self.prompt("/new").see("New session")
        old = self.session
        self.prompt("/clear").until("a new session", lambda: self.session != old)
        return self

    def running(self, command):
        """Waits for a process with this command line in this folder."""

        def here(process):
            return process["argv"] == command.split() and Path(process["cwd"]).is_relative_to(self.cwd.resolve())

        self.until(command, lambda: any(map(here, processes())))
        return self

    def state(self):
        """The kernel's letter for the CLI's process, or None once it has gone."""
        return next((process["state"] for process in processes() if process["pid"] == self.pid), None)

    def gone(self):
        self.until("the CLI end", lambda: self.state() is None)
        return self

    def quit(self):
        return self.prompt("/exit" if self.runtime == "claude" else "/quit").gone()

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        return self.gone()

    def close(self):
        """Closes the terminal, as the button on its window does."""
        tmux("kill-pane", "-t", self.pane)
        return self.gone()
