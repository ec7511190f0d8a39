"""Clocks and gauges."""

import json
import os
import statistics
import subprocess
import threading
import time
from pathlib import Path

from rig.terminals import family


def report(what, value, unit):
    print(f"{what:<72}{value:>10.3g} {unit}" if value < 1000 else f"{what:<72}{value:>10.0f} {unit}", flush=True)
    return value


def report_delays(what, delays):
    report(f"{what}, 99th percentile of {len(delays)}", sorted(delays)[int(len(delays) * 0.99)], "ms")
    return report(f"{what}, median", statistics.median(delays), "ms")


def milliseconds(work, runs=30):
    """The median, after one run to warm the caches."""

    def once():
        began = time.perf_counter()
        work()
        return (time.perf_counter() - began) * 1000

    return statistics.median([once() for _ in range(runs + 1)][1:])


def command(*arguments, **options):
    return lambda: subprocess.run(list(map(str, arguments)), stdout=subprocess.DEVNULL, check=True, **options)


def peak_memory(*arguments):
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *arguments], capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) / 1024


def pss(pid):
    """MiB of a process and all below it."""

    def own(pid):
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0]) / 1024

    return own(pid) + sum(own(each["pid"]) for each in family(pid))


def cpu_seconds(pid):
    """Of its threads by the scheduler's count, and of the children that it has waited for."""
    threads = sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[13:15]
    return threads + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


def cpu_percent(pids, during):
    before, began = [cpu_seconds(pid) for pid in pids], time.monotonic()
    during()
    return [(cpu_seconds(pid) - was) / (time.monotonic() - began) * 100 for pid, was in zip(pids, before, strict=True)]


class Lines:
    """A program's output, each line with the time at which it came."""

    def __init__(self, *arguments):
        self.process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        self.lines, self.arrived = [], threading.Condition()
        threading.Thread(target=self.pump, daemon=True).start()

    def pump(self):
        for line in self.process.stdout:
            with self.arrived:
                self.lines.append((time.monotonic(), line))
                self.arrived.notify_all()

    def after(self, began, *words):
        """Milliseconds from `began` to the first later line that has all the words."""

        def found():
            return [at for at, line in self.lines[-3000:] if at >= began and all(word in line for word in words)]

        with self.arrived:
            return (self.arrived.wait_for(found, 60)[0] - began) * 1000


class Mcp:
    def __init__(self):
        self.process = subprocess.Popen(["turnminder", "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "bench", "version": "0"}
        )
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=self.process.stdin, flush=True)

    def request(self, method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
            file=self.process.stdin,
            flush=True,
        )
        result = json.loads(self.process.stdout.readline())["result"]
        assert not result.get("isError"), result
