"""`status --json` beside its rivals."""

import json
import subprocess
import time
from pathlib import Path

from bench.fleet import FILLER, Transcript
from bench.measure import command, milliseconds, peak_memory, report
from bench.scene import abtop, fleet, mixed_fleet

STATUS = ["turnminder", "status", "--json"]


def compare_status(label, count):
    assert len(json.loads(subprocess.check_output(STATUS))["agents"]) == count
    ours = report(f"{label}: status --json", milliseconds(command(*STATUS)), "ms")
    report(f"{label}: status --json, peak memory", peak_memory(*STATUS), "MiB")
    for name, rival in (("abtop --json", abtop("--json")), ("claude agents --json", ["claude", "agents", "--json"])):
        theirs = milliseconds(command(*rival), 5)
        report(f"{label}: {name}, {theirs / ours:.3g} times ours", theirs, "ms")


def snapshot():
    fleet()
    compare_status("50 live, 2,000 old", 50)


def snapshot_large():
    fleet(500, 20000)
    compare_status("500 live, 20,000 old", 500)


def snapshot_mixed():
    mixed_fleet(50, 2000)
    compare_status("50 live and 2,000 old, mixed", 50)


def snapshot_mixed_large():
    mixed_fleet(500, 20000)
    compare_status("500 live and 20,000 old, mixed", 500)


def huge_transcript():
    [entry] = fleet(1, 0)
    path = Path(entry["transcript"])
    small, lines = path.read_bytes(), Transcript.resume(entry, time.time())
    lines.bash(10)
    huge = (
        lines.lines[1]
        .replace('"tool_result","content":"', '"tool_result","content":"' + json.dumps(FILLER * 640)[1:-1])
        .encode()
    )
    for label, content in (
        ("2 MB", None),
        ("10 GB with a 43 MB line", huge + small),
        ("10 GB ending in that line", small + huge),
    ):
        if content:
            with open(path, "wb") as file:
                file.seek(10**10)  # a hole, which would take seconds to read all the same
                file.write(b"\n" + content)
        assert json.loads(subprocess.check_output(STATUS))["summary"]["idle"] == 1
        report(f"one transcript of {label}: status --json", milliseconds(command(*STATUS)), "ms")
        report(f"one transcript of {label}: peak memory", peak_memory(*STATUS), "MiB")
