"""Full disks, damaged stores and hostile input lose nothing that was accepted."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from rig.terminals import Terminal
from rig.world import DATA, HOME, Watch, store_is_whole, until


def test_a_full_disk_refuses_and_a_helper_rides_it_out(world):
    DATA.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", DATA], check=True)
    world.dispatch("claude", "slow 2", flags=["--here"])
    watch = Watch()
    subprocess.run(f"cat /dev/zero > {DATA}/filler", shell=True, stderr=subprocess.DEVNULL)
    assert "full" in world.refusal("todo", "add", "x" * 100000)
    time.sleep(3)
    assert len(world.run("status")["agents"]) == 1
    (DATA / "filler").unlink()
    assert "Streamed line 9" in world.settled()["helper"]["report"] and watch.notice("reported")
    assert world.run("todo", "list") == [] and store_is_whole()


@pytest.mark.parametrize("fault", ["read-only", "damaged", "newer"])
def test_watching_goes_on_without_the_store(world, fault):
    world.run("todo", "add", "Precious")
    store = DATA / "store.sqlite"
    if fault == "read-only":
        subprocess.run(f"mount --bind {DATA} {DATA} && mount -o remount,bind,ro {DATA}", shell=True, check=True)
    elif fault == "newer":
        sqlite3.connect(store).executescript("pragma user_version = 99").connection.close()
    else:
        sqlite3.connect(store).executescript("pragma wal_checkpoint(truncate)").connection.close()
        store.write_bytes(b"not a database" + store.read_bytes()[14:])
    before, watch = store.read_bytes(), Watch()
    Terminal(world, "claude").play("hang")
    until("the peer", lambda: [agent for agent in watch.of("agent") if agent["activity"] == "working"])
    if fault == "damaged":
        assert [path.read_bytes() for path in DATA.glob("damaged-*/store.sqlite")] == [before]
        assert "damaged store was kept" in world.call("status").stderr and world.run("todo", "add", "New")["id"] == 1
    else:
        assert ("newer turnminder" if fault == "newer" else str(DATA)) in world.refusal("todo", "add", "More")
        assert store.read_bytes() == before
    assert watch.process.poll() is None and world.run("status")["summary"]["working"] == 1


def test_an_upgrade_under_a_running_keeper_loses_nothing(world):
    (HOME / "bin").mkdir()
    built = shutil.which("turnminder")
    installed = Path(shutil.copy(built, HOME / "bin"))
    os.environ["PATH"] = f"{installed.parent}:{os.environ['PATH']}"
    world.dispatch(
        "claude", "ask", 'mcp dispatch {"name": "kid", "job": "SAY Hi.", "runtime": "pi", "model": "mock-1"}'
    )
    world.settled()
    installed.unlink()
    shutil.copy(built, installed)
    world.run("question", "answer", 1, "Blue")
    until("the child's report", lambda: "#2 kid replied" in world.heard("claude"))


def test_text_stays_text_and_limits_refuse_quickly(world):
    nasty = "-rf \x1b[2J\u202e<b>$(touch ran)`touch ran`"
    world.run("todo", "add", nasty)
    world.run(
        "helper",
        "dispatch",
        "--runtime",
        "claude",
        "--",
        "-$(touch ran) <b>",
        f"{nasty} mock: bash echo \u202e; touch {HOME}/x",
    )
    world.settled()
    shown = "".join(
        world.call(*command).stdout
        for command in (["status"], ["show", 1], ["question", "list"], ["todo", "list"], ["conversation", 1])
    )
    assert "\x1b" not in shown and "\u202e" not in shown and r"Run: echo \u{202e}; touch" in shown
    world.run("helper", "stop", 1)
    (Path(world.helper()["cwd"]) / "--help").write_text("x")
    assert world.run("helper", "take", 1)["files"] == ["--help"] and not list(HOME.rglob("ran"))
    assert "visible characters" in world.refusal("helper", "dispatch", "a\x1bb", "job", "--runtime", "claude")
    with open("/dev/zero") as endless:
        assert "limit of 1 MiB" in world.refusal("say", 1, "-", stdin=endless)
    assert world.call("helper", "wait", 1, "--timeout", "soon").returncode == 2


def test_bad_settings_are_named_and_edits_keep_comments(world):
    text = '# Mine\nworking = 3 # few\nidle_after = 90s\nkept = "many"\nbash_timeout = -4\nwroking = 1\n\n[peers]\napi = "~/projects/api"\n'
    world.settings("\ufeff" + text.replace("\n", "\r\n"))
    done = world.call("--json", "config")
    values = {each["key"]: each["value"] for each in json.loads(done.stdout)["settings"]}
    assert [values[key] for key in ("working", "idle_after", "kept", "bash_timeout")] == ["3", "2m", "8", "3m"]
    assert (
        all(name in done.stderr for name in ("idle_after", "kept", "bash_timeout", "wroking")) and done.returncode == 0
    )
    assert "not valid TOML" in world.refusal("config", "set", "working", "4")
    world.settings(text := text.replace("90s", '"90s"'))
    assert "not a duration" in world.refusal("config", "set", "idle_after", "soon")
    world.run("config", "set", "working", "4")
    world.run("config", "set", "on_notice", "ntfy publish 'my topic'")
    added = 'wroking = 1\non_notice = ["ntfy", "publish", "my topic"]\n'
    assert world.config.read_text() == text.replace("3 #", "4 #").replace("wroking = 1\n", added)


def test_no_deadline_counts_the_time_that_the_machine_slept(world):
    """To a program, a suspend is the wall clock leaping while the monotonic one stands still."""
    world.dispatch("claude", "say Ready.")
    world.settled()
    Terminal(world, "claude").play("hang").see("esc to interrupt")
    offset = HOME / "offset"
    offset.write_text("+0")
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    os.environ.update(LD_PRELOAD=str(library), FAKETIME_TIMESTAMP_FILE=str(offset), FAKETIME_NO_CACHE="1")
    os.environ.update(FAKETIME_DONT_FAKE_MONOTONIC="1", NO_FAKE_STAT="1")
    watch = Watch()
    watch.notice("reported")
    offset.write_text("+3h")
    until("the gap", lambda: "gap" in [change["event"] for change in world.run("log")])
    assert world.run("status")["summary"] == {"waiting": 0, "working": 1, "idle": 1, "unknown": 0}
    assert [notice["kind"] for notice in watch.of("notice")] == ["reported"]
    watch.stop()
    offset.write_text("+4h")
    assert "idle" in [notice["kind"] for notice in world.run("status")["notices"]]
