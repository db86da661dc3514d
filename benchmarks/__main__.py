"""`python -m benchmarks [--peers DIR] [--json]`: the peer's time over ours, on the same work, in one run."""

import argparse
import json
import os
import platform
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import material
from benchmarks.contestant import Contestant

# Each work: its peer's folder, the module that drives that peer, and how many times a round it is timed.
WORKS = {
    "missgan-train": ("NoaBrazilay+MISSGAN", "benchmarks.peer_missgan", 1),
    "missgan-infer": ("NoaBrazilay+MISSGAN", "benchmarks.peer_missgan", 4),
}


def compare(work: str, scratch: Path, peers: Path | None, rounds: int, precision: str) -> dict[str, Any]:
    folder, module, repeats = WORKS[work]
    with ExitStack() as stack:
        sides = {"inkmill": stack.enter_context(Contestant("benchmarks.ours", work, scratch, precision))}
        if peers and (peers / folder).is_dir():
            sides["peer"] = stack.enter_context(Contestant(module, work, scratch, (peers / folder).absolute()))
        # Sides take turns, so that a change in the machine's speed meets both. The first round only warms up.
        turns = [{name: side.time() for name, side in sides.items()} for _ in range((rounds + 1) * repeats)][repeats:]
        found: dict[str, Any] = {
            name: {"seconds": median(turn[name] for turn in turns), "peak_megabytes": side.peak_megabytes} | side.facts
            for name, side in sides.items()
        }
    if "peer" in sides:
        ratios = [turn["peer"] / turn["inkmill"] for turn in turns]
        found |= {"ratio": median(ratios), "ratio_range": [min(ratios), max(ratios)]}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="DIR", help="holds checkouts in folders named owner+name")
    parser.add_argument("--only", choices=WORKS, action="append", help="time just this work")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--precision", choices=["auto", "float32", "bfloat16"], default="auto", help="ours")
    parser.add_argument("--json", action="store_true")
    asked = parser.parse_args()
    if asked.peers and not asked.peers.is_dir():
        parser.error(f"{asked.peers} is not a folder")
    if asked.rounds < 1:
        parser.error("--rounds must be at least 1")
    works = {}
    with TemporaryDirectory() as scratch:
        material.write(Path(scratch))
        for work in asked.only or WORKS:
            found = works[work] = compare(work, Path(scratch), asked.peers, asked.rounds, asked.precision)
            line = f"{work}: {found['inkmill']['seconds']:.3f} s ({found['inkmill']['compute']})"
            if "peer" in found:
                line += f", the peer {found['peer']['seconds']:.3f} s: {found['ratio']:.2f}×"
            print(line, file=sys.stderr if asked.json else sys.stdout, flush=True)
    if asked.json:
        machine = {
            "cores": os.process_cpu_count(),
            "platform": platform.platform(),
            "python": platform.python_version(),
        }
        ratios = {work: found["ratio"] for work, found in works.items() if "ratio" in found}
        print(json.dumps({"ratios": ratios, "works": works, "machine": machine}, indent=2))


if __name__ == "__main__":
    main()
