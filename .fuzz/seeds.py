"""Writes a first corpus for each target: the recorded transcripts, samples of the protocols, and the docs' examples."""

import json
import re
from pathlib import Path

HERE = Path(__file__).parent


def save(target: str, seeds: list[str]) -> None:
    (HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (HERE / "corpus" / target / f"seed-{index}").write_text(seed)


rows = [json.loads(row) for path in HERE.glob("../tests/recordings/*.jsonl") for row in path.read_text().splitlines()]
lines = [line for row in rows if "line" in row and len(line := json.dumps(row["line"])) < 1200]
save("transcripts", ["\n".join(lines[start : start + 4]) for start in range(0, len(lines), 20)])
save("protocols", (HERE / "protocols.jsonl").read_text().splitlines())
docs = "".join(path.read_text() for path in HERE.glob("../docs/*.md"))
save("words", [*re.findall(r"(?s)```\w+\n(.*?)```", docs), "cd a && grep -n x b.rs | tee c 2>&1 <<E\nd\nE\nsed -i s f"])
