import shlex
import signal
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from inkmill.cli.output import AsJson, result

app = Typer(help="Train a model on Ray Train, track it in MLflow and register it.")


@app.command()
def illustrator(
    photos: Annotated[Path, Option(metavar="DATA", help="Photos: a folder, a zip or a prepared data set.")],
    art: Annotated[Path, Option(metavar="DATA", help="Illustrations, with a subfolder for each artist.")],
    name: Annotated[str, Option(help="The name of the run and of the registered model.")],
    overrides: Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Config keys.")] = None,
    preset: Annotated[str | None, Option(help="default, smoke, paper, or ablation-a to ablation-e.")] = None,
    config: Annotated[Path | None, Option(help="A YAML file of config keys.")] = None,
    minutes: Annotated[float | None, Option(help="Training time, summed over resumes. The default is 10.")] = None,
    steps: Annotated[int | None, Option(help="Training steps.")] = None,
    workers: Annotated[int, Option(min=1, help="Workers that share each batch.")] = 1,
    cpus: Annotated[int | None, Option(min=1, help="Cores a worker. By default all are shared out.")] = None,
    gpus: Annotated[int | None, Option(min=0, max=1, help="GPUs a worker. By default 1, if there are any.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue this name's run from its checkpoint.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the config, and train nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Learn to redraw photos in the styles of the art."""
    from inkmill.cli.progress import display
    from inkmill.config import gather
    from inkmill.datasets.sources import require_source
    from inkmill.runs.job import Resources
    from inkmill.runs.train import Request, settle, train

    layers = gather(preset, config, overrides or ())
    layers[-1] |= {key: value for key, value in (("minutes", minutes), ("steps", steps)) if value is not None}
    request = Request(name, photos, art, layers, Resources(workers=workers, cpus=cpus, gpus=gpus), resume)
    for source in (photos, art):
        require_source(source)
    if dry_run:
        keys = settle(request)[0].flat()
        result(as_json, {"name": name, "config": keys}, *(f"{key}: {value}" for key, value in keys.items()))
        return
    with display() as watch:
        outcome = train(request, watch)
    if not outcome.finished:
        result(as_json, asdict(outcome), f"Saved at step {outcome.steps}. Repeat the command with --resume to go on.")
        raise Exit(128 + signal.SIGINT)
    result(
        as_json,
        asdict(outcome),
        f"Registered {name}/{outcome.version} after {outcome.steps} steps. Samples are in {outcome.folder}/samples.",
        f"Next: inkmill illustrate {shlex.quote(name)} PHOTO --out drawn",
    )
