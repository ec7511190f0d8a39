"""Kills at random points lose and double nothing that was accepted."""

import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from rig.world import RUNTIMES, git, processes, script, store_is_whole, until

KILLS = int(os.environ.get("KILLS", 0))


def ours():
    return [each for each in processes() if each["name"].startswith(("turnminder", *RUNTIMES, "node", "git"))]


def kill(pid):
    try:
        os.kill(pid, signal.SIGKILL)
        return True
    except ProcessLookupError:
        return False


@pytest.mark.desktop
def test_random_kills_lose_and_double_no_message_or_answer(world):
    chance, over, serial = random.Random(1), threading.Event(), itertools.count()
    messages, answers = ({runtime: [] for runtime in RUNTIMES} for _ in range(2))
    world.settings('sleep_after = "0.3s"')
    for runtime in RUNTIMES:
        world.dispatch(runtime, "say Ready.", name=runtime)
        world.settled(runtime)

    def answer():
        for question in json.loads(world.call("--json", "question", "list").stdout or "[]"):
            words = f"Answer [{next(serial)}]"
            if world.call("question", "answer", question["id"], words).returncode == 0:
                answers[RUNTIMES[int(question["agent"].removeprefix("helper:")) - 1]].append(words)

    def talk(runtime):
        while not over.is_set():
            count = next(serial)
            words = f"Message <{count}>"
            job = script(runtime, "ask" if count % 3 == 0 else "say Heard.")
            if world.call("say", runtime, f"{words} {job}").returncode == 0:
                messages[runtime].append(words)
            answer()

    def keep_up(*program):
        while not over.is_set():
            process = subprocess.Popen(program, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            while process.poll() is None and not over.wait(0.05):
                pass
            process.kill()
            process.wait()

    threads = [threading.Thread(target=talk, args=[runtime]) for runtime in RUNTIMES]
    threads += [threading.Thread(target=keep_up, args=each) for each in (["turnminder", "watch"], ["turnminder-tray"])]
    for thread in threads:
        thread.start()
    killed = []
    while len(killed) < KILLS or not all([*messages.values(), *answers.values()]) or "turnminder-tray" not in killed:
        assert len(killed) < KILLS + 100, f"too little got through to tell: {messages}, {answers}"
        # On a busy machine, an agent needs longer between two kills to get as far as a question.
        time.sleep(chance.uniform(0, 0.5 if len(killed) < KILLS else 3))
        victims = [each for each in ours() if each["name"].startswith("turnminder") or each["name"] in RUNTIMES]
        if victims and kill((victim := chance.choice(victims))["pid"]):
            killed.append(victim["name"])
    over.set()
    for thread in threads:
        thread.join()

    for runtime in RUNTIMES:
        # A stop withdraws the answers that are still on their way, so they get there first.
        world.settled(runtime)
        # The first takes the backlog along, and the mock plays only the first script of a message.
        for text in ("Catch up.", "Last " + script(runtime, "say Over.")):
            world.run("helper", "stop", runtime)
            assert world.run("say", runtime, text)["outcome"] == "delivered"
            world.settled(runtime)
        until("the last reply", lambda runtime=runtime: world.settled(runtime)["helper"].get("report") == "Over.")
        heard, accepted = world.heard(runtime), messages[runtime] + answers[runtime]
        wrong = {words: count for words in accepted if (count := heard.count(words)) != 1}
        assert wrong == {}, f"{runtime}: {wrong}"
    until(lambda: f"no process in {ours()}", lambda: not ours())
    assert store_is_whole()


def test_kills_during_dispatch_take_and_finish_lose_no_file(world):
    chance = random.Random(2)

    def interrupted(*arguments, within):
        process = subprocess.Popen(
            ["turnminder", *map(str, arguments)],
            cwd=world.project,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        time.sleep(chance.uniform(0, within))
        keepers = [each["pid"] for each in ours() if each["argv"][1:2] == ["keeper"]]
        kill(chance.choice([process.pid, process.pid, *keepers]))
        process.wait()
        until("git's end", lambda: not [each for each in ours() if each["name"] == "git"])

    for index in range(KILLS // 6):
        name = f"h{index}"
        start = ["helper", "dispatch", name, script("claude", "say Ready."), "--runtime", "claude"]
        interrupted(*start, within=0.5)
        assert (again := world.call(*start)).returncode == 0 or "in use" in again.stderr
        agent = world.settled(name)
        (Path(agent["cwd"]) / f"{name}.txt").write_text(name)
        interrupted("helper", "take", name, within=0.15)
        assert git(world.project, "status", "--porcelain") == ""
        assert (again := world.call("helper", "take", name)).returncode == 0 or "nothing to take" in again.stderr
        (Path(agent["cwd"]) / "dropped.txt").write_text(name)
        interrupted("helper", "finish", name, "--drop", within=0.3)
        saved = world.run("helper", "finish", name, "--drop")["saved"]
        assert (
            git(world.project, "show", f"{saved}:dropped.txt") == git(world.project, "show", f"HEAD:{name}.txt") == name
        )
    until(lambda: f"no process in {ours()}", lambda: not ours())
    assert len(git(world.project, "worktree", "list").splitlines()) == 1 and store_is_whole()
    assert len(git(world.project, "log", "--oneline").splitlines()) == KILLS // 6 + 1


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize(
    ("step", "answer"),
    [("ask", 'Use "Mauve"\nplease'), ("escalate touch /home/user/no", "deny Mauve")],
    ids=["ask", "deny"],
)
def test_an_answer_just_before_a_death_is_heard_once(world, runtime, step, answer):
    world.dispatch(runtime, step, "hang")
    world.run("question", "answer", world.question()["id"], answer)
    transcript = Path(until("the transcript", lambda: world.run("show", 1).get("transcript")))
    until("the answer", lambda: "Mauve" in world.heard(runtime) and "Mauve" in transcript.read_text())
    kill(world.helper()["pid"])
    until("its death", lambda: world.helper()["helper"].get("ending") == "died")
    world.run("say", 1, script(runtime, "say Over."))
    until("its reply", lambda: world.settled()["helper"].get("report") == "Over.")
    assert world.heard(runtime).count("Mauve") == 1
