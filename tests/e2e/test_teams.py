"""Agents that lead helpers, across runtimes."""

import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rig.terminals import Terminal
from rig.world import HOME, MODELS, RUNTIMES, Watch, git, processes, running, script, until


def tool(tool_name, **arguments):
    """A step that calls one of our tools. Escapes keep a nested script from the outer mock's eyes."""
    text = (
        json.dumps(arguments)
        .replace(" THEN ", r" \u0054HEN ")
        .replace(";;", r"\u003b;")
        .replace("mock: ", r"mock\u003a ")
    )
    return f"mcp {tool_name} {text}"


def order(name, runtime, *steps, **more):
    return tool("dispatch", name=name, job=script(runtime, *steps), runtime=runtime, model=MODELS[runtime], **more)


def ever_heard(world, runtime, text):
    return any(text in json.dumps(body) for body in world.requests(runtime))


def test_a_claude_session_leads_a_codex_and_a_pi_helper(world):
    world.run("connect")
    lead = Terminal(world, "claude", arguments=["--allowedTools", "mcp__plugin_turnminder_turnminder"])

    def play(*steps):
        text = script("claude", *steps).replace("tool mcp__", "tool mcp__plugin_turnminder_")
        lead.paste(text).wait(0.3).press("Enter")

    play(
        tool("todo_add", text="Write the left half"),
        tool("todo_add", text="Write the right half"),
        order(
            "left",
            "codex",
            "ask",
            "write left.txt",
            tool("done", todo=1, text="Left"),
            "say Left is written.",
            todos=[1],
        ),
        tool("wait", agents=[1]),
        tool("question_answer", question=1, answers=["Blue"]),
        tool("wait", agents=["left"]),
        order(
            "right",
            "pi",
            "run true",
            "write right.txt",
            tool("done", todo=2, text="Right"),
            "say Right is written.",
            todos=[2],
        ),
        "say Both are on their way.",
    )
    lead.see("● Both are on their way")
    assert ever_heard(world, "claude", "Which colour?") and ever_heard(world, "claude", "#1 left replied")
    assert ever_heard(world, "codex", "Blue") and ever_heard(world, "codex", "Write the left half")
    assert [(todo["holder"], todo.get("done")) for todo in world.run("todo", "list")] == [(1, "Left"), (2, None)]

    lead.clear()
    permission = world.question()
    assert [(notice["kind"], notice.get("delay")) for notice in world.run("status")["notices"]] == [("asking", None)]
    world.run("question", "answer", permission["id"], "allow")
    until(
        "the report through the lead's own channel",
        lambda: r"#2 right replied:\nRight is written." in world.heard("claude"),
    )
    lead.rest("● Done")
    assert "reported" not in [notice["kind"] for notice in world.run("status")["notices"]]

    play(*(tool(verb, agent=number) for number in (1, 2) for verb in ("take", "finish")[: 3 - number]), "say Taken.")
    lead.see("● Taken")
    assert {"left.txt", "right.txt"} <= set(git(world.project, "ls-files").split()) and world.run("todo", "list") == []
    assert world.helper(2)["helper"]["dispatcher"] == f"claude:{lead.session}"
    lead.quit()
    assert world.helper(2)["helper"]["dispatcher"] == "user"


@pytest.mark.parametrize("runtime", ["codex", "pi"])
def test_other_sessions_lead_too(world, runtime):
    world.run("connect")
    lead = Terminal(world, runtime)
    lead.paste(script(runtime, order("ada", "claude", "say The walrus is fed.", here=True), "say Sent.")).wait(
        0.3
    ).press("Enter")
    if runtime == "codex":
        lead.see("Allow")
        world.run("question", "answer", world.question()["id"], "allow")
    until("the report", lambda: "The walrus is fed." in world.heard(runtime).partition("From turnminder")[2])
    peer = next(agent for agent in world.run("status")["agents"] if agent["kind"] == "peer")
    assert world.helper()["helper"]["dispatcher"] == peer["id"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_helper_leads_and_is_woken_by_its_child(world, runtime):
    world.settings('sleep_after = "0"')
    child = RUNTIMES[RUNTIMES.index(runtime) - 1]
    world.dispatch(
        runtime, "write lead.txt", order("kid", child, "write kid.txt", "ask", "say Kid is done."), "say Sent."
    )
    until("the question at the lead", lambda: ever_heard(world, runtime, "Helper #2 kid asks"))
    assert [notice["delay"] for notice in world.run("status")["notices"] if notice["kind"] == "asking"] == [120]
    world.settled(1)
    world.run("question", "answer", world.question()["id"], "Red")
    until("the result at the lead", lambda: ever_heard(world, runtime, "Helper #2 kid replied"))
    assert (Path(world.helper(2)["cwd"]) / "lead.txt").exists()
    world.settled(1)
    assert "finish those first" in world.refusal("helper", "finish", 1, "--drop")
    world.run("say", 1, script(runtime, tool("take", agent=2), tool("finish", agent=2), "say Merged."))
    assert world.settled(1)["helper"]["report"] == "Merged."
    assert sorted(world.run("helper", "take", 1)["files"]) == ["kid.txt", "lead.txt"]


def test_an_agent_cannot_overreach(world):
    world.settings("max_depth = 2")
    world.dispatch("claude", f"run touch {HOME}/x", name="other")
    world.settled(1)
    tries = {
        tool("question_answer", question=1, answers=["allow"]): "only the person can answer a permission",
        order("a", "claude", access="full"): "at most `ask` access",
        order("b", "claude", access="edit"): "only the person can grant `edit`",
        tool("dispatch", name="c", job="j", runtime="claude"): "must name the model",
        order("d", "claude", project=str(world.project), here=True): "within your own folder",
        tool("wait", agents=[2]): "yourself or above you",
        **{tool(verb, agent=1): f"you cannot {verb} #1 other" for verb in ("stop", "take", "finish")},
        order("kid", "pi", order("grandchild", "pi", "say Hi."), "hang"): "helper:3",
    }
    world.dispatch("claude", *tries, "say Tried.", flags=["--access", "ask"])
    assert world.settled(2)["helper"]["report"] == "Tried."
    assert [refusal for refusal in tries.values() if refusal not in world.heard("claude")] == []
    until("the refusal", lambda: "max_depth is 2" in world.heard("pi"))

    assert "#3 kid" in world.run("helper", "stop", 2)["message"]
    assert [world.helper(number)["status"] for number in (1, 2, 3)] == ["live", "stopped", "stopped"]
    world.run("question", "answer", 1, "deny")
    world.run("say", 1, script("claude", tool("say", agent=2, text="Wake up"), "run turnminder pause"))
    world.settled(1)
    world.run("question", "answer", world.question()["id"], "allow")
    world.settled(1)
    assert "only they can revive it" in world.heard("claude") and "only the person can do that" in world.heard("claude")


def test_the_command_line_refuses_in_a_sandbox(world):
    world.dispatch("codex", f"run {shutil.which('turnminder')} status")
    world.settled()
    assert "use its MCP tools instead" in world.heard("codex")


def test_siblings_write_to_each_other_until_the_person_is_asked(world):
    world.settings("unattended_turns = 2")
    world.dispatch("pi", "say Ready.", name="bo", flags=["--here"])
    world.settled(1)
    ping = tool("say", agent="bo", text="SAY Pong.")
    world.dispatch("claude", tool("peers"), ping, tool("wait", agents=["bo"]), ping, "say Sent.", flags=["--here"])
    held = world.question()
    assert held["agent"] == "helper:1" and "2 turns" in held["text"]
    assert ever_heard(world, "claude", "Helper #1 bo replied") and ever_heard(world, "pi", "Message from helper #2 ada")
    assert len(world.requests("pi")) == 2
    world.run("question", "answer", held["id"], "Go on")
    until("the held message", lambda: len(world.requests("pi")) == 3)


def test_limits_name_the_helpers_to_reuse_and_a_revival_queues(world):
    world.settings("kept = 2\nworking = 1")
    for number, file in ((1, "other.txt"), (2, "src/cache.rs")):
        world.dispatch("claude", f"write {file}", name=f"h{number}", flags=["--kind", "coder"])
        world.settled(number)
    start = ["helper", "dispatch", "new", "Speed up cache.rs. mock: think", "--runtime", "claude", "--kind"]
    refusal = world.refusal(*start, "coder")
    assert 0 < refusal.index("turnminder helper say 2") < refusal.index("turnminder helper say 1")
    assert "#2 h2" in world.run(*start, "reviewer")["notes"][0]
    assert world.run("say", 1, script("claude", "say Later."))["outcome"] == "queued"
    assert world.call("helper", "wait", 1, "--timeout", "0.5s").returncode == 1
    world.run("helper", "stop", "new")
    assert world.settled(1)["helper"]["report"] == "Later."


def test_twenty_dispatches_at_once(world):
    def dispatch(index):
        return world.call("--json", "helper", "dispatch", f"h{index}", "mock: think", "--runtime", "claude")

    with ThreadPoolExecutor(20) as pool:
        done = list(pool.map(dispatch, range(20)))
    numbers = sorted(json.loads(each.stdout)["helper"]["number"] for each in done if each.returncode == 0)
    assert numbers == [1, 2, 3, 4, 5, 6] and sum("the limit `working` is 6" in each.stderr for each in done) == 14
    assert sorted(int(each["argv"][2]) for each in processes() if each["argv"][1:2] == ["keeper"]) == numbers
    world.run("helper", "stop", "--all")
    until("no process", lambda: not [each for each in processes() if each["name"] in ("claude", "turnminder")])


def test_the_official_client_lists_and_calls_every_tool(world):
    job = script("codex", "write made.txt", "background sleep 930", "ask", "say Made.")
    ada = {"agent": "ada"}
    calls = [
        ("models", {"runtime": "codex"}),
        ("todo_add", {"text": "First"}),
        ("todo_add", {"text": "Second"}),
        ("dispatch", {"name": "ada", "job": job, "runtime": "codex", "model": MODELS["codex"], "todos": [1]}),
        ("wait", {}),
        ("question_list", {}),
        ("question_answer", {"question": "1", "answers": ["2"]}),
        ("wait", {"agents": [1]}),
        ("end_command", ada),
        ("done", {"todo": 1, "text": "Done"}),
        ("todo_close", {"todo": 2}),
        ("todo_list", {}),
        *((verb, ada) for verb in ("show", "diff", "keep", "take")),
        ("peers", {}),
        ("extend", {**ada, "max_tokens": 1000000}),
        ("say", {**ada, "text": "HANG"}),
        ("stop", ada),
        ("resume", ada),
        ("stop", ada),
        ("retry", {**ada, "runtime": "claude", "model": "sonnet"}),
        ("wait", {"agents": [1]}),
        ("finish", ada),
        ("forget", {"agent": 1}),
        ("say", {"agent": 1, "words": "misnamed"}),
    ]
    client = Path(__file__).parent.parent / "rig/mcp_client.js"
    done = subprocess.run(
        ["node", client], input=json.dumps(calls), cwd=world.project, stdout=subprocess.PIPE, text=True, check=True
    )
    tools, (*results, misnamed) = json.loads(done.stdout).values()
    assert {each["name"] for each in tools} == {name for name, _ in calls}
    assert all(each["description"] and "$ref" not in json.dumps(each) for each in tools)
    assert [each for each in results if each["failed"]] == []
    assert misnamed["failed"] and "unknown field `words`" in misnamed["text"]
    assert (world.project / "made.txt").exists() and not running("sleep 930")


@pytest.mark.parametrize("runtime", ["claude", "codex"])
def test_a_subagents_permission_is_its_helpers_and_its_dispatcher_hears_of_it(world, runtime):
    spawn = {"claude": f"bgagent bash touch {HOME}/made", "codex": f"SPAWN ESCALATE touch {HOME}/made"}[runtime]
    world.dispatch("pi", order("kid", runtime, spawn, "say Sent it off.", here=True), tool("wait"), flags=["--here"])
    asked = world.question()
    assert (asked["agent"], asked["command"]) == ("helper:2", f"touch {HOME}/made")
    until(
        lambda: f"it in {world.run('conversation', 1)}", lambda: ever_heard(world, "pi", "#2 kid waits for the person")
    )
    assert world.helper(2)["activity"] == "waiting" and len(world.run("status")["agents"]) == 2
    world.run("question", "answer", asked["id"], "allow")
    assert world.settled(2)["helper"]["ending"] == "replied" and (HOME / "made").exists()


def test_a_codex_question_that_holds_nothing_up_outlasts_its_turn(world):
    world.dispatch("codex", "NUDGE", "say Meanwhile.")
    until("the report", lambda: world.helper()["helper"].get("report") == "Meanwhile.")
    assert world.helper()["waiting_for"] == "question"
    world.run("question", "answer", world.question()["id"], "2")
    world.settled()
    assert "The answer: Blue" in world.heard("codex")
    assert [notice["kind"] for notice in world.run("status")["notices"]] == ["reported"]
    world.dispatch("codex", "NUDGE", "hang", name="bo", flags=["--max-time", "2s"])
    until("the budget", lambda: world.helper(2)["helper"].get("ending") == "budget-exhausted")


def test_what_it_says_when_a_background_command_ends_is_reported_too(world):
    watch = Watch()
    world.dispatch("claude", "background sleep 2", "say Started.", "say It failed.", flags=["--access", "full"])
    until("both", lambda: [notice["text"] for notice in watch.of("notice")] == ["Started.", "It failed."])


def test_the_persons_words_reach_a_waiting_lead_as_a_message_and_its_extension_is_its_own(world):
    world.settings('bash_timeout = "5s"')
    world.dispatch("claude", order("kid", "codex", "run sleep 7", "say Patient."), tool("wait"), "hang")
    until("the command", lambda: running("sleep 7") and world.helper(2)["commands"] and world.requests("claude")[1:])
    world.run("say", 1, script("claude", tool("extend", agent="kid"), "say Extended."))
    assert world.settled(2)["helper"]["report"] == "Patient." and "per-command timeout" not in world.heard("codex")
    assert "allow_longer" not in world.config.read_text()
    assert any("extend" in line["text"] for line in world.run("conversation", 1) if line["speaker"] == "prompt")


def test_a_helper_that_an_answer_revives_can_still_finish_its_todo(world):
    world.run("todo", "add", "Paint it")
    world.dispatch("pi", "ask", flags=["--here", "--todos", 1])
    world.settled()
    assert "once question 1 is answered" in world.run("say", 1, "Hurry")["message"]
    os.kill(world.helper()["pid"], signal.SIGKILL)
    until("the to-do given back", lambda: "holder" not in world.run("todo", "list")[0])
    world.run("say", 1, script("pi", tool("done", todo=1, text="Painted")))
    until("the to-do closed", lambda: not world.run("todo", "list"))


def test_a_dispatch_that_is_stopped_while_it_starts_says_so(world):
    world.settings(f'[projects."{world.project}"]\nsetup = "sleep 940"')
    with ThreadPoolExecutor() as pool:
        refusal = pool.submit(world.refusal, "helper", "dispatch", "ada", "job", "--runtime", "claude")
        until("the setup", lambda: running("sleep 940"))
        world.run("helper", "stop", "ada")
        assert "stopped while it was starting" in refusal.result() and not running("sleep 940")
    world.run("helper", "finish", "ada")
    assert len(git(world.project, "worktree", "list").splitlines()) == 1 and git(world.project, "branch") == "* main"


def test_the_watchdogs_message_costs_a_codex_question_no_answer(world):
    # The watchdog quotes the command, whose keyword has the mock move on from its question.
    steps = ["SPAWN RUN sleep 955; echo SAY moved", "ask", "say Over."]
    world.dispatch("codex", *steps, flags=["--access", "full", "--bash-timeout", "5s"])
    question = world.question()
    until("the watchdog's message", lambda: "per-command timeout" in json.dumps(world.requests("codex")))
    world.run("question", "answer", question["id"], "Taupe")
    until("the answer", lambda: "Taupe" in world.heard("codex"))
