"""`python -m benchmarks.sizing`: the tables of docs/sizing.md, from counted steps and these assumptions."""

import math
import os
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import material, steps
from benchmarks.steps import Cost
from inkmill.heap import dedicate_process
from inkmill.recipes.configs import Kind

TFLOPS = 60  # An A100's 312 in bfloat16, at the fifth that small convolutions reach.
OPERATOR_MICROSECONDS = 15  # For Python to launch one.
REPLAYED_MICROSECONDS = 4  # For a lone GPU to run a small one from a graph.
GPUS_A_NODE = 8
LINKS = {"node": (100e3, 0.05), "network": (3e3, 0.5)}  # Megabytes a second, and milliseconds an exchange.
DOLLARS_AN_HOUR = 3
COUNTS = (1, 2, 4, 8, 16, 32, 64)
# Each with the batches to estimate, and its micro-batch.
WORKS: list[tuple[Kind, str, list[str], tuple[int, ...], int]] = [
    ("illustrator", "default", ["small_steps=0"], (2,), 16),
    ("illustrator", "paper", [], (1, 64), 16),
    ("characters", "default", [], (8,), 16),
    ("characters", "paper", ["label=colors"], (16, 64), 4),
]


def step_seconds(cost: Cost, batch: int, micro_batch: int, gpus: int) -> float:
    """The host's work overlaps the GPU's. Exchanging overlaps nothing."""
    own = math.ceil(batch / gpus)
    operators, reading = math.ceil(own / micro_batch) * cost.operators, own * cost.reading_ms_a_picture / 1e3
    arithmetic = own * cost.gflop_a_picture / TFLOPS / 1e3
    if gpus == 1:
        return max(reading, operators * REPLAYED_MICROSECONDS / 1e6, arithmetic)
    rate, delay = LINKS["node" if gpus <= GPUS_A_NODE else "network"]
    exchanging = 2 * (gpus - 1) / gpus * cost.gradient_megabytes / rate + (cost.exchanges + 1) * delay / 1e3
    return max(operators * OPERATOR_MICROSECONDS / 1e6 + reading, arithmetic) + exchanging


def estimate(cost: Cost, batch: int, micro_batch: int, gpus: int) -> str:
    """For a million pictures."""
    hours = 1e6 / batch * step_seconds(cost, batch, micro_batch, gpus) / 3600
    return f"{hours:.2g} h, ${hours * gpus * DOLLARS_AN_HOUR:.0f}" if gpus <= batch else ""


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    dedicate_process()
    estimates = []
    with TemporaryDirectory() as scratch:
        os.environ["INKMILL_HOME"] = scratch
        material.write(Path(scratch), material.PHOTOS)
        print(row("work", *Cost.__annotations__))
        for kind, preset, keys, batches, micro_batch in WORKS:
            for stage, trainer in steps.trainers(kind, preset, [*keys, f"batch={steps.COUNTED_BATCH}"], Path(scratch)):
                work, cost = ", ".join(filter(None, [kind, preset, stage])), steps.cost(trainer)
                print(row(work, *(f"{float(f'{figure:.3g}'):,g}" for figure in astuple(cost))), flush=True)
                estimates += [row(work, b, *(estimate(cost, b, micro_batch, n) for n in COUNTS)) for b in batches]
    print("", row("work", "batch", *COUNTS), *estimates, sep="\n")


if __name__ == "__main__":
    main()
