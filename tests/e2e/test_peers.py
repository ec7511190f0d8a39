"""Acting on the sessions that the person started: answering, writing, going there, ending a command."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from rig.terminals import PI_ASKING, Terminal, tmux
from rig.world import HOME, RUNTIMES, Watch, processes, running, script, until

DIALOG = {"claude": "Do you want to proceed", "codex": "Yes, proceed", "pi": "Run this?"}
YES = {"claude": "1", "codex": "y", "pi": "Enter"}


def connected(world, runtime, *arguments):
    world.run("connect")
    return Terminal(world, runtime, arguments=[*(PI_ASKING if runtime == "pi" else []), *arguments])


def gated(runtime, command):
    return f"escalate {command}" + (" # gated" if runtime == "pi" else "")


def answerable(world, text=""):
    def found():
        return [each for each in world.run("question", "list") if each["answerable"] and text in str(each)]

    return until(lambda: f"a question with {text!r} in {world.run('question', 'list')}", found)[0]


def only_agent(world):
    (agent,) = world.run("status")["agents"]
    return agent


def hooks():
    return [each["pid"] for each in processes() if each["argv"][1:2] == ["hook"]]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_kind_of_wait_is_answered_from_our_side(world, runtime):
    terminal = connected(world, runtime)
    terminal.play(gated(runtime, "touch no"), gated(runtime, "touch yes"), "say Over.")
    world.run("question", "answer", answerable(world, "touch no")["id"], "deny not that one")
    second = answerable(world, "touch yes")
    assert runtime == "pi" or "not that one" in world.heard(runtime)
    world.run("question", "answer", second["id"], "allow")
    terminal.rest(r"(?m)^[●•]? Over\.")
    assert [(world.project / name).exists() for name in ("no", "yes")] == [False, True]

    if runtime == "codex":
        terminal.prompt("NUDGE THEN PAUSE 600")
        world.run("question", "answer", answerable(world, "Which colour?")["id"], "Blue")
        until("the reply", lambda: r"\"answer\":\"Blue\"" in world.heard(runtime))
        terminal.press("Escape").rest("").prompt("/plan").see(r"Plan mode \(")
    terminal.play("ask", "say Chosen.")
    question = answerable(world, "colour")
    assert question["options"] == ["Red", "Blue"]
    world.run("question", "answer", question["id"], "Mauve")
    terminal.rest(r"(?m)^[●•]? Chosen\.")
    assert "Mauve" in world.heard(runtime) and not hooks()


def test_a_plan_and_a_patch_are_shown_whole(world):
    claude = connected(world, "claude", "--permission-mode", "plan").play("plan", "say Begun.")
    plan = answerable(world, "Paint the button")
    assert plan["kind"] == "plan"
    world.run("question", "answer", plan["id"], "allow")
    claude.see("● Begun")
    codex = Terminal(world, "codex").play(f"write {HOME}/outside.txt")
    patch = answerable(world, "outside.txt")
    assert "+hello" in patch["detail"]
    world.run("question", "answer", patch["id"], "allow")
    codex.rest("All done")
    assert (HOME / "outside.txt").exists()

    codex.prompt("/plan").see(r"Plan mode \(").prompt("PLAN").see("Implement this plan")
    assert not world.question()["answerable"]
    assert "turnminder focus" in world.refusal("question", "answer", world.question()["id"], "allow")


def test_a_prompt_that_opens_before_its_response_ends_is_known_only_to_the_hook(world):
    world.mocks["claude"].lag = 0.5
    terminal = Terminal(world, "claude").play("run touch made && sleep 941").see(DIALOG["claude"])
    until("the offer to connect", lambda: world.question().get("connect_would_help"))
    terminal.choose(YES["claude"], DIALOG["claude"])
    until(
        "the command", lambda: [each["text"] for each in only_agent(world)["commands"]] == ["touch made && sleep 941"]
    )
    assert only_agent(world)["activity"] == "working"
    terminal.close()

    terminal = connected(world, "claude", "--permission-mode", "plan").play("plan", "say Begun.")
    plan = answerable(world, "Paint the button")
    assert plan["kind"] == only_agent(world)["waiting_for"] == "plan"
    world.run("question", "answer", plan["id"], "allow")
    terminal.see("● Begun")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_answered_in_the_terminal_first_a_late_answer_lands_nowhere(world, runtime):
    terminal, watch = connected(world, runtime), Watch()
    same = gated(runtime, "mktemp -p . made.XXX")
    terminal.play(same, same, gated(runtime, "touch last && sleep 940"))
    for _ in range(2):
        first = answerable(world, "mktemp")
        made = len(list(world.project.glob("made.*")))
        terminal.see(DIALOG[runtime].replace("?", "")).wait(0.7).press(YES[runtime])
        until("the command", lambda made=made: len(list(world.project.glob("made.*"))) > made)
        until("the card go", lambda first=first: first["id"] in [each["id"] for each in watch.of("question-gone")], 1.5)
        assert "already been answered" in world.refusal("question", "answer", first["id"], "allow")
    answerable(world, "touch last")
    assert not (world.project / "last").exists() and len(world.run("question", "list")) == 1
    terminal.wait(0.7).press(YES[runtime]).running("sleep 940")
    until("no card and no hook", lambda: not world.run("question", "list") and not hooks(), 1.5)


def test_two_prompts_of_one_response_are_told_apart(world):
    terminal = connected(world, "claude").play("parallel touch a | touch b", "say Over.")
    first = answerable(world, "touch a")
    terminal.wait(0.7).press("1")
    until("the first command", (world.project / "a").exists)
    second = answerable(world, "touch b")
    assert "already been answered" in world.refusal("question", "answer", first["id"], "allow")
    world.run("question", "answer", second["id"], "deny")
    terminal.see("● Over")
    assert not (world.project / "b").exists()


@pytest.mark.parametrize("runtime", ["claude", "pi"])
def test_the_terminal_works_when_the_hook_is_killed_or_turnminder_is_gone(world, runtime):
    installed = HOME / "my bin"
    installed.mkdir()
    subprocess.run([shutil.copy(shutil.which("turnminder"), installed), "connect"], check=True)
    terminal = Terminal(world, runtime, arguments=PI_ASKING if runtime == "pi" else [])
    terminal.play(gated(runtime, "touch first"))
    answerable(world)
    os.kill(hooks()[0], signal.SIGKILL)
    until("the card go", lambda: not world.question()["answerable"])
    shutil.rmtree(installed)
    for name in ("first", "second"):
        terminal.see(DIALOG[runtime].replace("?", "")).wait(0.7)
        assert not (world.project / name).exists()
        terminal.choose(YES[runtime], DIALOG[runtime]).until("the command", (world.project / name).exists)
        terminal.rest("[Dd]one").wait(0.5).play(gated(runtime, "touch second"))
    assert "rror" not in terminal.screen()


def test_no_hook_outlives_its_session(world):
    terminal = connected(world, "claude").play("ask")
    answerable(world)
    terminal.kill()
    until("the hook's end", lambda: not hooks(), 3)


def test_connect_and_disconnect_leave_the_homes_as_they_were(world):
    dotfiles = HOME / "dotfiles"
    (dotfiles / "skills/mine").mkdir(parents=True)
    (dotfiles / "skills/mine/SKILL.md").write_text("Mine.")
    (HOME / ".claude/skills").symlink_to(dotfiles / "skills")
    (HOME / ".claude/settings.json").write_text(
        '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}'
    )
    config = HOME / ".codex/config.toml"
    (dotfiles / "codex.toml").write_bytes(
        b"# Mine\r\n" + config.read_bytes() + b"\n[mcp_servers.mine]  # kept\ncommand='x'"
    )
    config.unlink()
    config.symlink_to(dotfiles / "codex.toml")

    def snapshot():
        paths = [path for root in (".claude", ".codex", ".pi", "dotfiles") for path in (HOME / root).rglob("*")]
        return {path: (path.is_symlink(), path.stat().st_mode, path.is_file() and path.read_bytes()) for path in paths}

    before = snapshot()
    changed = world.run("connect")["files"]
    assert len(changed) == 5 and world.run("connect")["files"] == []
    assert "turnminder" in subprocess.run(["codex", "mcp", "list"], capture_output=True, text=True).stdout
    shutil.rmtree(HOME / ".codex/tmp", ignore_errors=True)
    assert sorted(world.run("disconnect")["files"]) == sorted(changed)
    assert snapshot() == before

    (HOME / ".pi/agent/extensions").mkdir()
    (HOME / ".pi/agent/extensions/turnminder.ts").write_text("// mine")
    assert "is not turnminder's" in world.refusal("connect", "pi") and world.run("disconnect", "pi")["files"] == []


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_say_reaches_a_session_idle_and_at_work(world, runtime):
    terminal = connected(world, runtime, *(["--allowedTools", "Bash"] if runtime == "claude" else []))
    until("its row", lambda: world.run("status")["agents"])
    said = world.run("say", "api", script(runtime, "run sleep 3", "say First."))
    assert said["outcome"] == "delivered" and ("another agent" in said["message"]) == (runtime == "claude")
    terminal.running("sleep 3")
    assert world.run("say", "api", "-- mind the walrus")["outcome"] in ("queued", "delivered")
    until("the model", lambda: "mind the walrus" in world.heard(runtime))


def test_say_tells_the_truth_when_it_cannot_deliver(world):
    (HOME / ".claude/settings.json").write_text('{"crossSessionInbound": "refuse"}')
    claude, pi = Terminal(world, "claude"), Terminal(world, "pi", world.repository("web"))
    assert "did not take the message" in world.refusal("say", claude.session, "hello")
    assert "turnminder connect" in world.refusal("say", "web", "hello") and "hello" not in pi.screen()
    own = Terminal(world, "codex", world.repository("own"), "--no-daemon").greet()
    assert world.run("say", "own", "SAY Queued words.")["outcome"] == "queued"
    own.see("• Queued words")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_overdue_command_is_only_ended_when_asked(world, runtime):
    world.settings('bash_timeout = "5s"')
    terminal, watch = (
        Terminal(world, runtime, arguments=["--allowedTools", "Bash"] if runtime == "claude" else []),
        Watch(),
    )
    terminal.play("run trap '' TERM; sleep 950 & sleep 951", "run sleep 952")
    notice = watch.notice("overdue")
    first = notice["episode"]
    time.sleep(1)
    assert running("sleep 951") and [button["label"] for button in notice["buttons"]] == ["End command", "Allow longer"]
    world.run("end-command", "api", "--command", first)
    assert not running("sleep 950") and not running("sleep 951")
    terminal.running("sleep 952")
    assert "already ended" in world.refusal("end-command", "api", "--command", first)
    until("the second", lambda: [each for each in watch.of("notice") if each["text"] == "sleep 952"])
    world.run("allow-longer", "api")
    until("its withdrawal", lambda: len(watch.of("withdrawn")) == 2)
    assert running("sleep 952") and 'allow_longer = ["sleep 952"]' in world.config.read_text()


@pytest.mark.desktop
def test_focus_goes_to_the_pane_and_raises_the_window(world):
    def active():
        return subprocess.run(
            ["xdotool", "getactivewindow", "getwindowname"], capture_output=True, text=True
        ).stdout.strip()

    terminals = {runtime: Terminal(world, runtime, world.repository(runtime)) for runtime in RUNTIMES}
    assert "tmux attach" in world.run("focus", "claude")["message"]
    subprocess.Popen(["xterm", "-T", "agents", "-e", "tmux", "attach"])
    until("a client", lambda: tmux("list-clients") and active() == "agents")
    for runtime, terminal in terminals.items():
        subprocess.Popen(["xterm", "-T", "other", "-e", "cat"])
        until("another window in front", lambda: active() == "other")
        assert world.run("focus", runtime)["message"] == f"Went to {runtime}."
        until("the window", lambda: active() == "agents")
        assert tmux("list-clients", "-F", "#{pane_id}").strip() == terminal.pane
    session = terminals["claude"].greet().quit().session
    assert world.run("focus", session)["resume"] == f"cd {HOME}/projects/claude && claude --resume {session}"
