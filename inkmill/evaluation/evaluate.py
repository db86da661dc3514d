"""The whole exam, on every held-out picture of prepared data sets."""

import sys
from typing import Any

import torch
from PIL import Image

from inkmill import bundle, images
from inkmill.datasets.dataset import Dataset, joint_digest
from inkmill.datasets.prepare import DEFAULT_SIZE, open_or_prepare
from inkmill.datasets.split import MOST_HELD_OUT
from inkmill.engine.device import Compute
from inkmill.errors import InkmillError
from inkmill.evaluation.characters import CharacterExam
from inkmill.evaluation.exam import FEWEST, Exam
from inkmill.evaluation.illustrator import IllustratorExam
from inkmill.events import Watcher, unwatched
from inkmill.located import Located
from inkmill.places import Place


def evaluate(
    model: Located, sources: list[Place], watch: Watcher = unwatched, domain: int = 0
) -> tuple[dict[str, Any], Image.Image]:
    """Every figure with its margin, and the contact sheet. The pictures are prepared, and so split, as training did."""
    manifest = bundle.read_manifest(model.folder)
    size = getattr(manifest.architecture, "size", DEFAULT_SIZE)
    datasets = [open_or_prepare(source, size, watch) for source in sources]
    exam = whole_exam(tuple(dataset.folder for dataset in datasets), Compute.choose().device)
    if isinstance(exam, IllustratorExam):
        exam.domain = domain
    result = exam.sit(exam.open(model.folder), thorough=True, intervals=True)
    return {
        "model": model.name,
        "version": model.version,
        "weights_digest": manifest.weights_digest,
        "data_digest": joint_digest(*datasets),
        "held_out": exam.count,
        "features": exam.judge.describe(),
        "score": result.figures["score"],
        "alarm": result.alarm,
        "figures": {name: {"value": value, "margin": result.margins[name]} for name, value in result.figures.items()},
    }, images.grid(result.rows)


def whole_exam(folders: tuple[Place, ...], device: torch.device) -> Exam[Any]:
    """`folders` are photos and art, or characters."""
    first, *others = datasets = [*map(Dataset, folders)]
    for dataset in datasets:
        if (held_out := dataset.manifest.held_out) < FEWEST:
            raise InkmillError(
                f"only {held_out} of {dataset.manifest.pictures} pictures are held out, and a score needs {FEWEST}; "
                f"give at least {10 * FEWEST} different pictures"
            )
    if others:
        return IllustratorExam(first, others[0], device, MOST_HELD_OUT, sys.maxsize)
    unseen, training = ([index for own in split for index in own] for split in (first.held_out, first.training))
    return CharacterExam(first.__getitem__, unseen, training, device)
