"""The benchmark. Each part runs in a seal of its own, on a headless desktop. With no arguments, all but `soak` run."""

import os
import resource
import subprocess
import sys

from bench.costs import cost, cost_large, soak
from bench.delays import delay, host, hosts
from bench.keepers import helpers, year
from bench.snapshots import huge_transcript, snapshot, snapshot_large, snapshot_mixed, snapshot_mixed_large

SNAPSHOTS = [snapshot, snapshot_large, snapshot_mixed, snapshot_mixed_large, huge_transcript]
PARTS = [*SNAPSHOTS, delay, cost, cost_large, helpers, year, hosts]

if __name__ == "__main__":
    if "TURNMINDER_SEALED" in os.environ:
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        {part.__name__: part for part in [*PARTS, soak, host]}[sys.argv[1]]()
    else:
        share = f"SOAK={os.environ.get('SOAK', 1)}"
        parts = sys.argv[1:] or [part.__name__ for part in PARTS]
        sys.exit(
            max(
                subprocess.call(["sealed", share, "desktop", sys.executable, "-m", "bench.run", part]) for part in parts
            )
        )
