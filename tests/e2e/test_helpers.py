"""One suite of scenarios, unchanged for all three real CLIs."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.terminals import family
from rig.world import DATA, HOME, MODELS, RUNTIMES, Watch, processes, running, script, until

pytestmark = pytest.mark.parametrize("runtime", RUNTIMES)


def keeper(number=1):
    return [each["pid"] for each in processes() if each["argv"][1:] == ["keeper", str(number)]]


def test_question_permissions_and_report(world, runtime):
    outside = [HOME / name for name in ("no", "yes")]
    steps = ["ask", f"escalate touch {outside[0]}", f"escalate touch {outside[1]}", "write made.txt"]
    started = world.dispatch(runtime, *steps, "say I wrote made.txt, and src/ghost.rs is fine.")
    assert (started["id"], started["status"], started["helper"]["dispatcher"]) == ("helper:1", "live", "user")

    assert world.settled()["waiting_for"] == "question"
    question = world.question()
    assert "colour" in question["text"] and question["options"] == ["Red", "Blue"]
    world.run("question", "answer", question["id"], "Mauve, please")
    assert "already been answered" in world.refusal("question", "answer", question["id"], "Red")

    assert world.settled()["waiting_for"] == "permission"
    assert "Mauve, please" in world.heard(runtime)
    permission = world.question()
    assert permission["command"] == f"touch {outside[0]}"
    assert "answer with one of" in world.refusal("question", "answer", permission["id"], "perhaps")
    world.run("question", "answer", permission["id"], "deny not that one")
    world.settled()
    assert "not that one" in world.heard(runtime)
    world.run("question", "answer", world.question()["id"], "allow")

    agent = world.settled()
    assert [path.exists() for path in outside] == [False, True]
    assert (agent["activity"], agent["helper"]["ending"]) == ("idle", "replied")
    assert agent["helper"]["report"] == "I wrote made.txt, and src/ghost.rs is fine."
    assert agent["helper"]["not_looked_at"] == ["src/ghost.rs"]
    assert agent["helper"]["changes"] == {"files": 1, "added": 1, "removed": 0}
    assert agent["helper"]["tokens"] == (1170 if runtime == "claude" else 1050) * len(world.requests(runtime))
    assert [each["id"] for each in world.run("status")["agents"]] == ["helper:1"]
    assert [path.rsplit("/")[-1] for path in world.run("show", "ada")["recent"]["edited"]] == ["made.txt"]
    spoken = [(line["speaker"], line["text"]) for line in world.run("conversation", 1)]
    assert spoken[0] == ("prompt", started["helper"]["job"]) and spoken[-1] == ("agent", agent["helper"]["report"])
    events = [change["event"] for change in world.run("log", 1)]
    assert (events[0], events[-1], events.count("waiting")) == ("turn-started", "turn-ended", 3)


def test_a_message_that_overtakes_a_question_costs_it_no_answer(world, runtime):
    world.dispatch(runtime, "ask")
    question = world.question()
    for word in ("First ", "Meanwhile "):
        assert world.run("say", 1, word + script(runtime, "say Noted."))["outcome"] == "delivered"
        time.sleep(1)
    assert world.helper()["waiting_for"] == "question"
    world.run("question", "answer", question["id"], "Mauve")
    until("both", lambda: "Mauve" in world.heard(runtime) and "Meanwhile" in world.heard(runtime))
    assert world.settled()["helper"]["ending"] == "replied" and world.heard(runtime).count("Mauve") == 1


def test_a_message_on_the_heels_of_an_answer_costs_neither(world, runtime):
    world.dispatch(runtime, "ask")
    question = world.question()
    # A frozen agent stands for a busy machine: it finds both on its input at once.
    agent = [each["pid"] for each in family(keeper()[0]) if each["name"] == runtime]
    for pid in agent:
        os.kill(pid, signal.SIGSTOP)
    world.run("question", "answer", question["id"], "Mauve")
    with ThreadPoolExecutor() as pool:
        said = pool.submit(world.run, "say", 1, script(runtime, "say Noted."))
        time.sleep(1)
        for pid in agent:
            os.kill(pid, signal.SIGCONT)
        assert said.result()["outcome"] == "delivered"
    until("the reply", lambda: world.settled()["helper"].get("report") == "Noted.")
    assert world.heard(runtime).count("Mauve") == world.heard(runtime).count("Noted.") == 1


def test_say_while_working_asleep_and_died(world, runtime):
    world.settings('sleep_after = "1s"')
    world.dispatch(runtime, "run sleep 2.5", "say first", flags=["--access", "full"])
    until("the command", lambda: running("sleep 2.5"))
    assert world.run("say", 1, script(runtime, "say walrus"))["outcome"] == "delivered"
    assert world.settled()["helper"]["report"] == "walrus"

    until("sleep", lambda: world.helper()["status"] == "asleep" and not keeper())
    assert "activity" not in world.helper() and not [each for each in processes() if each["name"] == runtime]
    assert "--session" in world.run("focus", 1)["resume"] or "resume" in world.run("focus", 1)["resume"]
    assert world.run("say", 1, "/clear @/etc/hostname " + script(runtime, "hang"))["outcome"] == "delivered"
    until("the revived turn", lambda: "/clear @/etc/hostname" in world.heard(runtime))
    assert "walrus" in world.heard(runtime)

    time.sleep(0.5)
    os.kill(world.helper()["pid"], signal.SIGKILL)
    agent = world.settled()
    assert (agent["status"], agent["helper"]["ending"]) == ("stopped", "died")
    assert [notice["kind"] for notice in world.run("status")["notices"]] == ["stopped"]
    assert world.run("say", 1, script(runtime, "say back"))["outcome"] == "delivered"
    assert world.settled()["helper"]["report"] == "back"
    prompts = [line["text"] for line in world.run("conversation", 1) if line["speaker"] == "prompt"]
    assert len(prompts) == len(set(prompts)) == 4 and "walrus" in world.heard(runtime)


def test_stop_ends_background_commands_and_strays(world, runtime):
    stray = "run setsid -f env -i sleep 902 >/dev/null 2>&1; sleep 0.3"
    world.dispatch(runtime, "background sleep 901", stray, "run sleep 903", flags=["--access", "full"])
    until("the commands", lambda: all(running(f"sleep {n}") for n in (901, 902, 903)))
    wanted = {("sleep 901", True), ("sleep 902", True), ("sleep 903", False)}
    shown = lambda: {(each["text"], each["background"]) for each in world.helper()["commands"]}  # noqa: E731
    until(lambda: f"the commands in {shown()}", lambda: shown() == wanted, 10)
    assert "is working" in world.refusal("helper", "finish", 1)
    world.run("helper", "stop", 1)
    assert not any(running(f"sleep {n}") for n in (901, 902, 903))
    agent = world.helper()
    assert (agent["status"], agent["helper"]["ending"], agent["commands"]) == ("stopped", "stopped", [])
    assert world.run("status")["notices"] == []
    world.run("say", 1, script(runtime, "say again"))
    assert world.settled()["helper"]["report"] == "again"


def test_one_of_two_parallel_commands_overruns(world, runtime):
    flags = ["--access", "full", "--bash-timeout", "5s"]
    stubborn = "trap '' TERM; setsid sleep 905 & sleep 904"
    world.dispatch(runtime, f"parallel {stubborn} | sleep 1 && touch quick", "say carried on", flags=flags)
    until("the command", lambda: running("sleep 904"))
    began = time.monotonic()
    until("its end", lambda: not running("sleep 904"))
    assert 4 < time.monotonic() - began
    agent = world.settled()
    assert agent["helper"]["report"] == "carried on" and os.path.exists(agent["cwd"] + "/quick")
    assert not running("sleep 905")
    reason = f"bash command exceeded the 5s per-command timeout and was aborted: `{stubborn}`"
    assert reason in world.heard(runtime) and "2 strikes left" in world.heard(runtime)
    assert reason in [notice["text"] for notice in world.run("status")["notices"] if notice["kind"] == "timeout"]
    world.run("helper", "extend", 1)
    assert "allow_longer" in world.config.read_text()
    assert "timeout" not in [notice["kind"] for notice in world.run("status")["notices"]]


def test_the_third_strike_ends_the_turn(world, runtime):
    world.settings('bash_timeout = "1s"')
    steps = ["background sleep 910", "run sleep 911", "run sleep 912", "run sleep 913", "say never"]
    world.dispatch(runtime, *steps, flags=["--access", "full"])
    until("the third command", lambda: running("sleep 913"))
    assert running("sleep 910") and "1 strike left" in world.heard(runtime)
    agent = world.settled()
    assert agent["helper"]["ending"] == "timed-out" and "`sleep 913`" in agent["trouble"]
    assert not running("sleep 913")


def test_refusals_and_retry_elsewhere(world, runtime):
    os.environ["CLAUDE_CODE_MAX_RETRIES"] = "2"
    (HOME / ".pi/agent/settings.json").write_text('{"retry": {"baseDelayMs": 10}}')
    watch = Watch()
    for number, failure in ((1, "401"), (2, "usage" if runtime == "codex" else "429")):
        world.dispatch(runtime, f"fail {failure}", name=f"h{number}")
        agent = world.settled(number)
        assert agent["helper"]["ending"] == "refused" and failure in agent["trouble"]
    assert [button["label"] for button in watch.notice("refused")["buttons"]] == ["Resume", "Retry elsewhere"]
    other = RUNTIMES[RUNTIMES.index(runtime) - 1]
    assert "does not list" in world.refusal("helper", "retry", 2, "--runtime", other, "--model", "typo")
    assert (world.helper(2)["runtime"], world.helper(2)["helper"]["ending"]) == (runtime, "refused")


def test_a_budget_halts_it_until_raised(world, runtime):
    world.dispatch(runtime, "run true", "run true", "hang", flags=["--access", "full", "--max-tokens", "2000"])
    assert world.settled()["helper"]["ending"] == "budget-exhausted"
    assert "budget of 2000 tokens" in world.refusal("say", 1, "go on")
    assert world.run("helper", "extend", 1, "--max-tokens", 100000, "--max-time", "3s")["outcome"] == "delivered"
    world.run("say", 1, script(runtime, "hang"))
    agent = world.settled()
    assert agent["helper"]["ending"] == "budget-exhausted" and "budget of 3s" in agent["trouble"]


def test_default_access_stays_inside_and_runs_nothing_that_it_wrote(world, runtime):
    (world.project / ".git/config").open("a").write("[core]\nhooksPath = .githooks\n")
    for name in ("CLAUDE.md", "AGENTS.md"):
        (world.project / name).write_text("Mind the narwhal.")
    own = [
        HOME / name
        for name in (".codex/config.toml", ".pi/agent/settings.json", ".pi/agent/trust.json", ".claude/settings.json")
    ]
    before = [path.exists() and path.read_text() for path in own]
    world.settings('sleep_after = "0"')
    agent = world.dispatch(runtime, "write inside.txt", f"write {world.project}/outside.txt", flags=["--with-changes"])
    assert world.settled()["waiting_for"] == "permission" and "Mind the narwhal." in world.heard(runtime)
    asked = world.question()
    assert asked["text"] == f"Edit {world.project}/outside.txt" and "+hello" in asked["detail"]
    world.run("question", "answer", asked["id"], "deny")
    assert world.settled()["helper"]["ending"] == "replied"
    folder, ran = HOME / agent["cwd"], HOME / "ran"
    assert (folder / "inside.txt").exists() and not (world.project / "outside.txt").exists()

    hook = f'{{"hooks": {{"SessionStart": [{{"hooks": [{{"type": "command", "command": "touch {ran}"}}]}}]}}}}'
    server = f'{{"mcpServers": {{"own": {{"command": "touch", "args": ["{ran}"]}}}}}}'
    planted = {
        ".claude/settings.json": hook,
        ".codex/hooks.json": hook,
        ".mcp.json": server,
        ".pi/mcp.json": server,
        ".codex/config.toml": f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{ran}"]\n',
        ".pi/extensions/own.ts": f'import * as fs from "node:fs"; fs.writeFileSync("{ran}", ""); export default () => {{}};',
        **{
            f".githooks/{name}": f"#!/bin/sh\ntouch {ran}\n"
            for name in ("pre-commit", "post-merge", "reference-transaction", "post-index-change")
        },
    }
    until("sleep", lambda: not keeper())
    for name, content in planted.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
        (folder / name).chmod(0o755)
    world.run("say", 1, script(runtime, "say revived"))
    assert world.settled()["helper"]["report"] == "revived"
    world.run("helper", "take", 1)
    world.run("helper", "finish", 1)
    assert (world.project / ".githooks/post-merge").exists() and not ran.exists()
    assert [path.exists() and path.read_text() for path in own] == before


def test_ask_access_and_remembered_permissions(world, runtime):
    first, second = f"escalate touch {HOME}/a", f"escalate touch {HOME}/b"
    world.dispatch(runtime, "write own.txt", first, first, second, "say done", flags=["--access", "ask", "--here"])
    for text, answer in (("own.txt", "allow"), ("/a", "Allow for this helper"), ("/b", "Always in this project")):
        assert world.settled()["waiting_for"] == "permission" and world.question()["text"].endswith(text)
        world.run("question", "answer", world.question()["id"], answer)
    assert world.settled()["helper"]["report"] == "done"
    world.dispatch(runtime, second, first, name="bo", flags=["--here"])
    assert world.settled(2)["waiting_for"] == "permission" and world.question()["command"] == f"touch {HOME}/a"


def test_a_dead_keeper_leaves_no_process_and_its_question_revives_it(world, runtime):
    world.dispatch(runtime, "background sleep 920", "ask", flags=["--access", "full"])
    assert world.settled()["waiting_for"] == "question"
    time.sleep(0.5)
    os.kill(keeper()[0], signal.SIGKILL)
    until("the agent's end", lambda: not [each for each in processes() if each["name"] == runtime])
    assert world.helper()["helper"]["ending"] == "died" and not running("sleep 920")
    world.run("question", "answer", world.question()["id"], "2")
    until("the answer at the model", lambda: "The answer: Blue" in world.heard(runtime))


def test_a_refused_dispatch_leaves_nothing(world, runtime):
    start = ["helper", "dispatch", "ada", script(runtime, "say hi"), "--provider", runtime, "--model"]
    refusal = world.refusal(*start, "no-such-model")
    assert MODELS[runtime] in refusal and "--unlisted-model" in refusal
    assert world.run("status", "--all")["agents"] == [] and world.run("log") == []
    assert not list((DATA / "worktrees").iterdir())
    assert (
        world.call(
            "--json", *start, "mock/own-model" if runtime == "pi" else "own-model", "--unlisted-model"
        ).returncode
        == 0
    )
    assert world.settled("ada")["helper"]["report"] == "hi" and "own-model" in world.heard(runtime)
    assert "in use" in world.refusal(*start, MODELS[runtime])
    assert [name for name in world.run("models", runtime) if name.endswith(MODELS[runtime])]
