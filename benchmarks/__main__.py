"""`python -m benchmarks [--peers DIR] [--json]`: the peer's time over ours, on the same work, in one run."""

import argparse
import json
import os
import platform
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import numpy as np

from benchmarks import material
from benchmarks.contestant import Contestant
from inkmill.engine.config import Precision
from inkmill.heap import LEAN_HEAP


@dataclass(frozen=True)
class Work:
    peer: str  # The module that drives it.
    checkout: str = ""  # The peer's folder, unless it is a library.
    laps: tuple[float, ...] = (1,)  # What each lap of a round counts for.
    warm_up: int = 1


_PICTURE: dict[str, Any] = {"laps": (1 / 4,) * 4, "warm_up": 3}
WORKS = {
    "missgan-train": Work("peer_missgan", "NoaBrazilay+MISSGAN"),
    "missgan-infer": Work("peer_missgan", "NoaBrazilay+MISSGAN", **_PICTURE),
    "stylegan-train": Work("peer_stylegan", "NVlabs+stylegan2-ada-pytorch"),
    "stylegan-infer": Work("peer_stylegan", "NVlabs+stylegan2-ada-pytorch", **_PICTURE),
    "semanticgan-train": Work("peer_semanticgan", "nv-tlabs+semanticGAN_code", tuple(material.STEP_SHARES.values())),
    "refine": Work("peer_semanticgan", "nv-tlabs+semanticGAN_code"),
    "colour-map": Work("peer_scipy"),
}


def compare(name: str, scratch: Path, peers: Path | None, rounds: int, precision: str) -> dict[str, Any]:
    work, variables = WORKS[name], LEAN_HEAP if name == "refine" else {}  # As where users refine.
    with ExitStack() as stack:

        def ours(precision: str) -> Contestant:
            return stack.enter_context(Contestant("benchmarks.ours", name, scratch, precision, **variables))

        sides = {"inkmill": ours(precision)}
        if peers and (checkout := (peers / work.checkout).absolute()).is_dir():
            sides["peer"] = stack.enter_context(Contestant(f"benchmarks.{work.peer}", name, scratch, checkout))
            if work.checkout and "float32" not in sides["inkmill"].facts["compute"]:
                sides["inkmill_in_float32"] = ours("float32")
        if "cuda" in sides["inkmill"].facts["compute"]:  # The second lap records the rarest step.
            work = replace(work, laps=(1,), warm_up=2)
        # Sides take turns, so that a change in the machine's speed meets all.
        laps = [[side.time() for side in sides.values()] for _ in range(work.warm_up + rounds * len(work.laps))]
    timed = np.reshape(laps[work.warm_up :], (rounds, len(work.laps), len(sides)))
    times = dict(zip(sides, (np.array(work.laps) @ timed).T, strict=True))
    found: dict[str, Any] = {key: {"seconds": np.median(times[key])} | side.facts for key, side in sides.items()}
    own = found["inkmill"]  # Its arithmetic was counted in a lap like a round's first.
    own["share_of_convolution_rate"] = own["gflop"] / np.median(timed[:, 0, 0]) / own["convolution_gflops"]
    if "peer" in sides:
        ratios = times["peer"] / times["inkmill"]
        found |= {"ratio": np.median(ratios), "ratio_range": [ratios.min(), ratios.max()]}
        found["factor_from_precision"] = np.median(times.get("inkmill_in_float32", times["inkmill"]) / times["inkmill"])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="DIR", help="holds checkouts in folders named owner+name")
    parser.add_argument("--only", choices=WORKS, action="append", help="time just this work")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision", choices=get_args(Precision.__value__), default="auto", help="ours")
    parser.add_argument("--photos", type=Path, metavar="DIR", default=material.PHOTOS, help="for colour-map")
    parser.add_argument("--json", action="store_true")
    asked = parser.parse_args()
    if asked.peers and not asked.peers.is_dir():
        parser.error(f"{asked.peers} is not a folder")
    if asked.rounds < 1:
        parser.error("--rounds must be at least 1")
    works = {}
    with TemporaryDirectory() as scratch:
        material.write(Path(scratch), asked.photos)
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
