"""Puts the real CLIs into known situations, and says what is true of each.

A truth is what somebody who looks at the terminal would say. A model wrote these labels, and each set-up waits
until the screen or the process table bears its label out. A scene is a few situations held side by side.
"""

from concurrent.futures import ThreadPoolExecutor

from rig.situations import claude, codex, common, pi  # noqa: F401 (each registers its situations)
from rig.situations.stage import SITUATIONS, Stage, settle

SCENE_SIZE = 13


def scenes():
    found = {}
    for runtime, situations in SITUATIONS.items():
        names = list(situations)
        for number, first in enumerate(range(0, len(names), SCENE_SIZE), 1):
            found[f"{runtime}-{number}"] = (runtime, names[first : first + SCENE_SIZE])
    return found


def arrange(world, runtime, names):
    """Reaches the situations side by side, and returns their truths."""
    stages = [Stage(world, runtime, name) for name in names]
    # A Codex terminal knows its thread by the lock that appears, and another's subagent would make one too.
    with ThreadPoolExecutor(1 if runtime == "codex" else 3) as pool:
        truths = [truth for some in pool.map(Stage.reach, stages) for truth in some]
    settle()
    return truths


def faults(fleet, truths):
    """Where `status --json` departs from the truths. A row that no truth accounts for is a fault too."""
    rows, found = [agent for agent in fleet["agents"] if agent["status"] == "live"], []
    for truth in truths:
        key = "pid" if truth["runtime"] == "pi" else "session"
        row = next((row for row in rows if row.get(key) == truth[key]), None)
        if row is None or truth["activity"] is None:
            found += [f"{truth['situation']}: no row"] if truth["activity"] else []
            continue
        rows.remove(row)
        seen = {
            **row,
            "commands": {command["text"]: command["background"] for command in row["commands"]},
            "question": next((each["text"] for each in fleet["questions"] if each["agent"] == row["id"]), None),
        }
        wanted = {**truth, **truth["shown"]}
        for field in sorted({"session", "cwd", "activity", "waiting_for", "commands", "question", *truth["shown"]}):
            if seen.get(field) != wanted[field]:
                found.append(f"{truth['situation']}: {field} is {seen.get(field)!r}, not {wanted[field]!r}")
    return found + [f"a false row: {row}" for row in rows]
