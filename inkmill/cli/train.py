import shlex
import signal
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option, Typer

from inkmill.cli.output import AsJson, result

if TYPE_CHECKING:
    from inkmill.runs.data import CharacterData, IllustratorData

app = Typer(help="Train a model on Ray Train, track it in MLflow and register it.")

Name = Annotated[str, Option(help="The name of the run and of the registered model.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Config keys.")]
ConfigFile = Annotated[Path | None, Option(help="A YAML file of config keys.")]
Minutes = Annotated[float | None, Option(help="Training time, summed over resumes. The default is 10.")]
Workers = Annotated[int, Option(min=1, help="Workers that share each batch.")]
Cpus = Annotated[int | None, Option(min=1, help="Cores a worker. By default all are shared out.")]
Gpus = Annotated[int | None, Option(min=0, max=1, help="GPUs a worker. By default 1, if there are any.")]
Resume = Annotated[bool, Option("--resume", help="Continue this name's run from its checkpoint.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the config, and train nothing.")]


@app.command()
def illustrator(
    context: Context,
    photos: Annotated[Path, Option(metavar="DATA", help="Photos: a folder, a zip or a prepared data set.")],
    art: Annotated[Path, Option(metavar="DATA", help="Illustrations, with a subfolder for each artist.")],
    name: Name,
    overrides: Overrides = None,
    preset: Annotated[str | None, Option(help="default, smoke, paper, or ablation-a to ablation-e.")] = None,
    config: ConfigFile = None,
    minutes: Minutes = None,
    steps: Annotated[int | None, Option(help="Training steps.")] = None,
    workers: Workers = 1,
    cpus: Cpus = None,
    gpus: Gpus = None,
    resume: Resume = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Learn to redraw photos in the styles of the art."""
    from inkmill.runs.data import IllustratorData

    _train(IllustratorData(photos, art), context.params, f"illustrate {shlex.quote(name)} PHOTO")


@app.command()
def characters(
    context: Context,
    images: Annotated[Path, Option(metavar="DATA", help="Character art: a folder, a zip or a prepared data set.")],
    name: Name,
    overrides: Overrides = None,
    sketches: Annotated[Path | None, Option(metavar="DIR", help="Your own sketches, named as their pictures.")] = None,
    colors: Annotated[Path | None, Option(metavar="DIR", help="Your own colour maps, likewise.")] = None,
    unlabelled: Annotated[Path | None, Option(metavar="DATA", help="More pictures, which get no label.")] = None,
    init: Annotated[str | None, Option(metavar="MODEL", help="Start from this model's weights.")] = None,
    preset: Annotated[str | None, Option(help="default, smoke or paper.")] = None,
    config: ConfigFile = None,
    minutes: Minutes = None,
    steps: Annotated[int | None, Option(help="Training steps in each phase.")] = None,
    workers: Workers = 1,
    cpus: Cpus = None,
    gpus: Gpus = None,
    resume: Resume = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Learn to draw characters from a seed, a sketch, a colour map or a picture."""
    from inkmill.runs.data import CharacterData

    data = CharacterData.of(images, unlabelled, sketches, colors)
    _train(data, context.params, f"generate {shlex.quote(name)} --count 8")


def _train(data: IllustratorData | CharacterData, asked: dict[str, Any], next_command: str) -> None:
    from inkmill.cli.progress import display
    from inkmill.config import gather
    from inkmill.runs.job import Resources
    from inkmill.runs.train import Request, settle, train

    name, as_json = asked["name"], asked["as_json"]
    layers = gather(data.kind, asked["preset"], asked["config"] and Path(asked["config"]), asked["overrides"] or ())
    layers[-1] |= {key: asked[key] for key in ("minutes", "steps") if asked[key] is not None}
    resources = Resources(workers=asked["workers"], cpus=asked["cpus"], gpus=asked["gpus"])
    request = Request(name, data, layers, resources, asked["resume"], init=asked.get("init"))
    if asked["dry_run"]:
        keys = settle(request).config.flat()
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
        f"Next: inkmill {next_command} --out drawn",
    )
