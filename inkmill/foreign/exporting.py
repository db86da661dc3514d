"""Writing a model as ONNX. The file appears only if ONNX Runtime draws what PyTorch does."""

import logging
import math
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import inkmill
from inkmill import storage
from inkmill.errors import InkmillError
from inkmill.foreign.graphs import CharacterGraph, Graph, IllustratorGraph, Start
from inkmill.pipelines.illustrate import Illustrator

# As it loads, ONNX Runtime would make an id for this machine and begin reporting to an outside host.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

LEAST_DECIBELS = 60


@torch.no_grad()
def export(model: str, file: Path, start: Start | None = None) -> dict[str, Any]:
    """The graph's inputs and outputs with their shapes, and its worst agreement with PyTorch."""
    loaded = inkmill.load(model, device="cpu", precision="float32")
    graph: Graph
    if not isinstance(loaded, Illustrator):
        graph = CharacterGraph(loaded.model, start or "seed")
    elif start is None:
        graph = IllustratorGraph(loaded.model, loaded.styles)
    else:
        raise InkmillError("an illustrator always takes a photo and a style; leave out --input", "input")
    trials = graph.trials(torch.Generator().manual_seed(0))
    wanted = [graph(*inputs) for inputs in trials]
    program = _traced(graph, trials[0])
    program.model.metadata_props.update(graph.notes, name=loaded.name, version=loaded.describe()["version"])
    with storage.whole_file(file) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())
        session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
        agreement = min(
            _decibels(theirs, ours)
            for inputs, pictures in zip(trials, wanted, strict=True)
            for theirs, ours in zip(session.run(None, _feed(graph, inputs)), pictures, strict=True)
        )
        if agreement < LEAST_DECIBELS:
            raise InkmillError(
                f"ONNX Runtime's pictures match PyTorch's to only {agreement:.0f} dB, so no file was written; "
                "try a version that has trained for longer"
            )
    ends = {"inputs": session.get_inputs(), "outputs": session.get_outputs()}
    return {side: {end.name: end.shape for end in own} for side, own in ends.items()} | {"decibels": round(agreement)}


def _traced(graph: Graph, inputs: tuple[Tensor, ...]) -> Any:
    free = tuple({axis: name for axis, name in enumerate(own) if name} for own in graph.free_axes.values())
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # They are about the exporter's own insides.
        program = torch.onnx.export(
            graph.eval(),
            inputs,
            input_names=list(graph.free_axes),
            output_names=graph.outputs,
            dynamic_shapes=(free,),
            verbose=False,
        )
    assert program
    if isinstance(graph, IllustratorGraph):  # The tracer knows the picture's size only as a formula.
        program.model.graph.outputs[0].shape = program.model.graph.inputs[0].shape
    for node in program.model.graph.all_nodes():  # Each has a stack trace, with this machine's paths.
        node.metadata_props.clear()
    return program


def _feed(graph: Graph, inputs: tuple[Tensor, ...]) -> dict[str, Any]:
    return {name: tensor.contiguous().numpy() for name, tensor in zip(graph.free_axes, inputs, strict=True)}


def _decibels(theirs: Any, ours: Tensor) -> float:
    error = float(np.square(theirs - ours.numpy()).mean()) if theirs.shape == ours.shape else math.nan
    return 10 * math.log10(2**2 / max(error, 1e-20)) if math.isfinite(error) else 0
