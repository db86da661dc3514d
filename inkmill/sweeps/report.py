"""A sweep's report: one HTML file, with no script, that loads nothing."""

import base64
import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from PIL import Image

from inkmill import storage
from inkmill.places import Place
from inkmill.sweeps import study
from inkmill.sweeps.space import Dimension
from inkmill.sweeps.standings import Standings, scored


@dataclass(frozen=True)
class Chart:
    """Scores against one thing. Every x runs from 0 to 1."""

    title: str
    ticks: list[tuple[float, str]]
    lines: dict[int, list[tuple[float, float]]]  # By trial.


def write(standings: Standings) -> None:
    folder, sweep, rows = standings.folder, standings.folder.read(), standings.rows()
    shares = study.importances(sweep.plan, standings.ranking)
    scores = [score for curve in standings.curves.values() for _, score in curve] + [row["score"] or 0 for row in rows]
    template = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True).from_string(
        Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    )
    page = template.render(
        sweep=sweep,
        standings=standings,
        rows=rows,
        scores={trial.number: scored(trial) for trial in standings.ranking},
        statuses={trial.number: trial.status for trial in standings.ranking},
        low=min([score for score in scores if score], default=0),
        high=max(scores, default=0),
        curves=Chart("share of the budget", [(k / 4, f"{25 * k}%") for k in range(5)], standings.curves),
        shares=shares,
        keys=[_against(key, sweep.plan.search[key], rows) for key in shares | sweep.plan.search],
        inputs=_embedded(folder.inputs),
        samples={row["trial"]: _embedded(folder.trial(row["trial"]).samples) for row in rows},
        short=_short,
    )
    with storage.whole_file(folder.report) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _against(key: str, dimension: Dimension, rows: list[dict[str, Any]]) -> Chart:
    values = {row["trial"]: row["keys"][key] for row in rows if row["score"] is not None}
    if dimension.listed:
        options = sorted({*values.values()}, key=lambda value: (isinstance(value, str), value or 0))
        places = {option: (index + 0.5) / len(options) for index, option in enumerate(options)}
        ticks = [(place, _short(option)) for option, place in places.items()]
    else:
        scale = math.log if dimension.form == "log" else float
        ends = dimension.ends
        low, high = map(scale, ends)
        inside = [value for value in values.values() if value is not None and ends[0] <= value <= ends[1]]
        places = {value: (scale(value) - low) / (high - low) for value in inside}
        ticks = [(0, _short(ends[0])), (1, _short(ends[1]))]
    scores = {row["trial"]: row["score"] for row in rows}
    return Chart(key, ticks, {n: [(places[value], scores[n])] for n, value in values.items() if value in places})


def _short(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return "none" if value is None else Path(str(value)).name


def _embedded(file: Place) -> str | None:
    if not file.exists():
        return None
    with Image.open(io.BytesIO(file.read_bytes())) as picture:
        picture.save(buffer := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
