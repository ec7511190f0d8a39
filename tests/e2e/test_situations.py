"""A spread of the situations, live. The quick suite replays recordings of them all."""

import pytest

from rig.situations import arrange, faults
from rig.situations.following import Follower
from rig.world import until

SPREAD = {
    "claude": "fresh command permission plan question cleared background-command background-subagent suspended killed "
    "home-elsewhere odd-folder one-shot-running",
    "codex": "fresh command permission permission-no-daemon permission-patch plan subagent-permission cleared "
    "interrupted-command exited resumed-after-kill shell-line-running one-shot-running",
    "pi": "fresh thinking permission question retrying two-in-one-folder resumed-after-kill shell-line-running "
    "mcp-server killed",
}


@pytest.mark.parametrize("runtime", SPREAD)
def test_status_and_a_watcher_are_right_about_sessions_side_by_side(world, runtime):
    watch = Follower()
    truths = arrange(world, runtime, SPREAD[runtime].split())
    # On a busy machine, a CLI's files trail its screen by seconds.
    for fleet in (lambda: world.run("status"), watch.fleet):
        until(lambda fleet=fleet: faults(fleet(), truths), lambda fleet=fleet: not faults(fleet(), truths), patience=8)
