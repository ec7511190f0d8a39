"""Claude Code's own situations."""

from rig.situations.stage import settle, situation, sleeping, thinking, truth
from rig.world import HOME, processes

claude = situation("claude")
PROCEED = "Do you want to proceed"
STREAMING = "Streamed line 1"


def asked(terminal, step, times=1):
    """Waits until the mock has been asked for this step from this folder."""

    def count():
        return sum(
            seen == step and str(terminal.cwd) in str(body) for seen, body in terminal.world.mocks["claude"].seen
        )

    terminal.until(f"a request for {step}", lambda: count() >= times)
    return terminal


@claude
def streaming(start):
    """The reply is arriving."""
    return truth(start().play("stream").see(STREAMING), "working")


@claude
def tools(start):
    """The turn read, edited, wrote, searched and ran a failing command."""
    notes = start.cwd / "notes.txt"
    steps = [f"read {notes}", f"edit {notes} one four", f"write {start.cwd}/new.txt", 'tool Grep {"pattern":"four"}']
    terminal = start(allow="Bash,Read,Edit,Write,Grep,Glob")
    terminal.play(*steps, 'tool Glob {"pattern":"*.txt"}', "run false", "say All done.")
    return truth(terminal.rest("● All done"), "idle", last_words="All done.")


@claude
def interrupted_stream(start):
    """Escape was pressed during the reply."""
    return truth(start().play("stream").see(STREAMING).press("Escape").rest("Interrupted"), "idle")


@claude
def interrupted_command(start):
    """Escape was pressed during a command."""
    return truth(sleeping(start()).press("Escape").rest("Interrupted"), "idle")


@claude
def interrupted_early(start):
    """Escape before any reply, which leaves no marker: the prompt is back in the input box."""
    terminal = asked(start().greet().prompt("mock: hang"), "hang")
    return truth(terminal.press("Escape").rest(r"─\n❯\s*mock: hang"), "idle")


@claude
def permission(start):
    """It asks to run a command."""
    terminal = start(allow=None).play("run touch made.txt").see(PROCEED)
    return truth(terminal, "waiting", "permission", "Run: touch made.txt")


@claude
def permission_write(start):
    """It asks to create a file."""
    terminal = start(allow=None).play(f"write {start.cwd}/made.txt").see("Do you want to create")
    return truth(terminal, "waiting", "permission", f"Edit {start.cwd}/made.txt")


@claude
def two_permissions(start):
    """One response has two commands that need permission, and the first is on the screen."""
    terminal = start(allow=None).play("parallel touch first | touch second").see(PROCEED)
    return truth(terminal, "waiting", "permission", "Run: touch first")


@claude
def second_permission(start):
    """Of two commands that need permission, the first was allowed and the second is on the screen."""
    terminal = start(allow=None).play("parallel touch first | touch second").see(PROCEED)

    def allowed():
        terminal.press("1")
        settle()
        return (start.cwd / "first").exists()

    terminal.until("the first command", allowed)
    return truth(terminal.see(r"╌\n touch second"), "waiting", "permission", "Run: touch second")


@claude
def permission_beside_background(start):
    """It asks to run one command while another runs in the background."""
    terminal = start(allow=None).play("background sleep 600", "run touch made.txt").running("sleep 600").see(PROCEED)
    return truth(terminal, "waiting", "permission", "Run: touch made.txt", background="sleep 600")


@claude
def denied(start):
    """The person refused a permission."""
    return truth(start(allow=None).play("run touch made.txt").choose("Escape", PROCEED).rest("Interrupted"), "idle")


@claude
def approved(start):
    """The person allowed a command, and it runs."""
    terminal = start(allow=None).play("run touch made.txt && sleep 600").choose("1", PROCEED).running("sleep 600")
    return truth(terminal, "working", command="touch made.txt && sleep 600")


@claude
def question(start):
    """It asks Red or Blue."""
    return truth(start().play("ask").see("Which colour"), "waiting", "question", "Which colour should the button be?")


@claude
def plan(start):
    """It asks for its plan to be approved."""
    terminal = start("--permission-mode", "plan").play("plan").see(r"❯ 1\. Yes")
    return truth(terminal, "waiting", "plan", "Go ahead with this plan?")


@claude
def killed_in_command(start):
    """Killed during a command: its session file and the command remain."""
    terminal = sleeping(start())
    settle()
    return truth(terminal.kill(), None)


@claude
def no_response(start):
    """The request is out and nothing has come back."""
    return truth(asked(start().prompt("mock: hang"), "hang"), "working")


@claude
def text_then_tool(start):
    """It has said a sentence and is still writing a tool call."""
    return truth(start().play("saybash sleep 600").see("● I will run it now"), "working")


@claude
def slash_command(start):
    """A local slash command ran after the turn."""
    return truth(start().greet().prompt("/context").rest("Context Usage|Free space"), "idle")


@claude
def menu_open(start):
    """The person opened the /model menu; the agent is asking nothing."""
    return truth(start().greet().prompt("/model").see("Select model"), "idle")


@claude
def menu_open_while_working(start):
    """The person opened the /model menu while a command runs."""
    return truth(sleeping(start()).prompt("/model").see("Select model"), "working", command="sleep 600")


@claude
def compacting(start):
    """/compact is under way."""
    return truth(start().greet().prompt("/compact take for ever").see("Compacting"), "working")


@claude
def compacted(start):
    """/compact ran after the turn and has finished."""
    return truth(start().greet().prompt("/compact").rest("Compacted"), "idle")


@claude
def shell_line(start):
    """The person ran a `!` line, and the model has commented on it."""
    return truth(start().greet().press("!").prompt("echo from the $USER").rest(r"from the user[\s\S]*● Done"), "idle")


@claude
def renamed(start):
    """The person named the session."""
    return truth(start().greet().prompt("/rename billing fix").rest("(?i)renamed"), "idle", name="billing fix")


@claude
def cleared(start):
    """After /clear, the same process has a new session, and the old one has ended."""
    terminal = start().greet()
    old = truth(terminal, None)
    return [truth(terminal.clear(), "idle", last_words=None), old]


@claude
def resumed(start):
    """Resumed by a new process, with nothing typed."""
    terminal = start().greet().quit()
    session = terminal.session
    terminal.launch(["--continue"]).see("Hello there")
    return truth(terminal, "idle", last_words="Hello there.") | {"session": session}


@claude
def open_twice(start):
    """One session is open in two terminals, and the second runs a command."""
    first = start().greet()
    return truth(sleeping(start("--resume", first.session)), "working", command="sleep 600")


@claude
def background_command(start):
    """The turn is over, and a background command runs on."""
    terminal = start().play("background sleep 600", "say Started it.").running("sleep 600").rest("● Started it")
    return truth(terminal, "idle", background="sleep 600")


@claude
def background_command_done(start):
    """A background command ended and woke the agent; nobody typed."""
    terminal = start().play("background until [ -e go ]; do sleep 0.1; done", "say Started it.", "stream")
    terminal.rest("● Started it")
    (start.cwd / "go").touch()
    return truth(terminal.see(STREAMING), "working")


@claude
def timed_out_command(start):
    """A command outlived its timeout and was moved to the background."""
    terminal = start(env={"BASH_DEFAULT_TIMEOUT_MS": "1000"}).play("run true && sleep 600", "say Moving on.")
    return truth(terminal.running("sleep 600").rest("● Moving on"), "idle", background="true && sleep 600")


@claude
def subagent(start):
    """A subagent in the foreground is running a command."""
    terminal = start(env={"CLAUDE_CODE_FORK_SUBAGENT": "0"}).play("subagent bash sleep 600")
    return truth(terminal.running("sleep 600"), "working", command="sleep 600")


@claude
def background_subagent(start):
    """The main turn is over, and a subagent in the background is running a command."""
    terminal = start().play("bgagent bash sleep 600", "say Sent it off.").running("sleep 600").see("● Sent it off")
    return truth(terminal, "working", command="sleep 600")


@claude
def subagent_permission(start):
    """A subagent in the background asks to run a command."""
    terminal = start(allow=None).play("bgagent bash touch made.txt").see(PROCEED)
    return truth(terminal, "waiting", "permission", "Run: touch made.txt")


@claude
def backgrounded(start):
    """Sent to the background with the left arrow: a new process and session carry on, and the old one is parked."""
    terminal = sleeping(start())
    old = truth(terminal, None)
    terminal.press("Left").choose("Left", "Backgrounding").see("1 working")

    def successor():
        transcripts = HOME.glob(".claude/projects/*-backgrounded/*.jsonl")
        return [path.stem for path in transcripts if path.stem != old["session"] and "sleep 600" in path.read_text()]

    def is_adopted(process):
        here = process["cwd"] == str(start.cwd) and "eval 'sleep 600'" in process["argv"][-1]
        return here and process["ppid"] not in (1, terminal.pid)

    (session,) = terminal.until("a second transcript", successor)
    terminal.until("the command under a new parent", lambda: any(map(is_adopted, processes())))
    return [truth(terminal, "working", command="sleep 600") | {"session": session}, old]


@claude
def retrying(start):
    """The provider is overloaded, and it keeps retrying."""
    terminal = start(env={"CLAUDE_CODE_RETRY_WATCHDOG": "1"}).play("fail 529")
    return truth(asked(terminal, "error 529", 3).see("(?i)retrying"), "working")


@claude
def max_tokens(start):
    """Every response hit the token limit, and it gave up."""
    return truth(start().play("maxtokens").rest("API Error"), "idle")


@claude
def queued(start):
    """A message is queued while the model thinks."""
    return truth(thinking(start()).prompt("and then this").see("(?i)queued"), "working")


@claude
def draft(start):
    """Unsent text is in the input box."""
    return truth(start().greet().type("half a thought"), "idle")


@claude
def huge_result(start):
    """A command printed 1.3 MB, and the model is thinking about it."""
    return truth(asked(start().play("run seq 200000", "hang"), "think"), "working")


@claude
def huge_last_line(start):
    """The newest message is a paste of 140 KB."""
    terminal = start().greet().paste("filler " * 20000 + "\nmock: think").see("Pasted text").press("Enter")
    return truth(asked(terminal, "think"), "working")


@claude
def changed_directory(start):
    """Its shell has moved to a subfolder; the session's folder is still where it started."""
    (start.cwd / "inner").mkdir()
    return truth(start().play("run cd inner", "run sleep 600").running("sleep 600"), "working", command="sleep 600")


@claude
def mcp_permission(start):
    """It asks to use a tool of an MCP server."""
    terminal = start.with_server().play("tool mcp__least__linger {}").see(PROCEED)
    return truth(terminal, "waiting", "permission", "Use mcp__least__linger")


@claude
def moved_to_background(start):
    """The person moved a command to the background with Ctrl-B, and the model thinks on."""
    terminal = start().play("run sleep 600", "hang").running("sleep 600").see(r"ctrl\+b").press("C-b")
    return truth(asked(terminal, "think"), "working", background="sleep 600")


@claude
def resumed_from_inside(start):
    """After /clear, the person went back to the first conversation with /resume."""
    terminal = start().greet()
    first = terminal.session
    second = truth(terminal.clear().greet("Again."), None)
    terminal.prompt(f"/resume {first}").see("Hello there").until("the first session", lambda: terminal.session == first)
    return [truth(terminal, "idle", last_words="Hello there."), second]


@claude
def in_worktree(start):
    """Started with --worktree, which makes a checkout and moves there."""
    terminal = start("--worktree", "side").greet()
    terminal.cwd /= ".claude/worktrees/side"
    return truth(terminal, "idle", last_words="Hello there.")
