import shlex
import signal
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option, Typer

from inkmill.cli import remote
from inkmill.cli.output import AsJson, result
from inkmill.cli.remote import Address, Detach, Storage
from inkmill.hardware import WAIT_SECONDS, parse_range

if TYPE_CHECKING:
    from inkmill.runs.data import CharacterData, IllustratorData

app = Typer(help="Train a model on Ray Train, track it in MLflow and register it.")

Name = Annotated[str, Option(help="The name of the run and of the registered model.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Config keys.")]
Init = Annotated[str | None, Option(metavar="MODEL", help="Start from this model's weights.")]
ConfigFile = Annotated[Path | None, Option(help="A YAML file of config keys.")]
Minutes = Annotated[float | None, Option(help="Training time, summed over resumes. The default is 10.")]
Workers = Annotated[
    str, Option(metavar="N|MIN-MAX", help="Workers that share each batch. A range takes what there is.")
]
Cpus = Annotated[int | None, Option(min=1, help="Cores a worker. By default all are shared out.")]
Gpus = Annotated[
    int | None, Option(min=0, max=1, help="GPUs a worker. By default 1: on a cluster always, here if there is one.")
]
Accelerator = Annotated[str | None, Option(metavar="TYPE", help="The kind of GPU, in Ray's names, such as A100.")]
Wait = Annotated[int, Option(min=1, metavar="SECONDS", help="For a cluster to have room, before giving up.")]
Resume = Annotated[bool, Option("--resume", help="Continue this name's run from its checkpoint.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the config, and train nothing.")]


@app.command()
def illustrator(
    context: Context,
    photos: Annotated[str, Option(metavar="DATA", help="Photos: a folder, a zip or a prepared data set.")],
    art: Annotated[str, Option(metavar="DATA", help="Illustrations, with a subfolder for each artist.")],
    name: Name,
    overrides: Overrides = None,
    init: Init = None,
    preset: Annotated[str | None, Option(help="default, smoke, paper, or ablation-a to ablation-e.")] = None,
    config: ConfigFile = None,
    minutes: Minutes = None,
    steps: Annotated[int | None, Option(help="Training steps.")] = None,
    workers: Workers = "1",
    cpus: Cpus = None,
    gpus: Gpus = None,
    accelerator: Accelerator = None,
    address: Address = None,
    root: Storage = None,
    wait: Wait = WAIT_SECONDS,
    detach: Detach = False,
    resume: Resume = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Learn to redraw photos in the styles of the art."""
    from inkmill.places import place
    from inkmill.runs.data import IllustratorData

    _train(IllustratorData(place(photos), place(art)), context.params, f"illustrate {shlex.quote(name)} PHOTO")


@app.command()
def characters(
    context: Context,
    images: Annotated[str, Option(metavar="DATA", help="Character art: a folder, a zip or a prepared data set.")],
    name: Name,
    overrides: Overrides = None,
    sketches: Annotated[str | None, Option(metavar="DIR", help="Your own sketches, named as their pictures.")] = None,
    colors: Annotated[str | None, Option(metavar="DIR", help="Your own colour maps, likewise.")] = None,
    unlabelled: Annotated[str | None, Option(metavar="DATA", help="More pictures, which get no label.")] = None,
    init: Init = None,
    preset: Annotated[str | None, Option(help="default, smoke or paper.")] = None,
    config: ConfigFile = None,
    minutes: Minutes = None,
    steps: Annotated[int | None, Option(help="Training steps in each phase.")] = None,
    workers: Workers = "1",
    cpus: Cpus = None,
    gpus: Gpus = None,
    accelerator: Accelerator = None,
    address: Address = None,
    root: Storage = None,
    wait: Wait = WAIT_SECONDS,
    detach: Detach = False,
    resume: Resume = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Learn to draw characters from a seed, a sketch, a colour map or a picture."""
    from inkmill.places import place
    from inkmill.runs.data import CharacterData

    data = CharacterData.of(place(images), *(place(own) if own else None for own in (unlabelled, sketches, colors)))
    _train(data, context.params, f"generate {shlex.quote(name)} --count 8")


def _train(data: IllustratorData | CharacterData, asked: dict[str, Any], next_command: str) -> None:
    from inkmill.cli.progress import display
    from inkmill.config import gather
    from inkmill.runs.job import Resources
    from inkmill.runs.train import Request, settle, train

    name, as_json = asked["name"], asked["as_json"]
    layers = gather(data.kind, asked["preset"], asked["config"] and Path(asked["config"]), asked["overrides"] or ())
    layers[-1] |= {key: asked[key] for key in ("minutes", "steps") if asked[key] is not None}
    remote.place_work(asked["address"], asked["root"], asked["detach"])
    each = {key: asked[key] for key in ("cpus", "gpus", "accelerator")}
    resources = Resources(workers=parse_range("--workers", asked["workers"]), wait_seconds=asked["wait"], **each)
    request = Request(name, data, layers, resources, asked["resume"], init=asked["init"])
    if asked["dry_run"]:
        keys = settle(request).config.flat()
        result(as_json, {"name": name, "config": keys}, *(f"{key}: {value}" for key, value in keys.items()))
        return
    if asked["address"]:
        from inkmill.jobs import commands

        with display() as watch:
            cluster, words, variables = commands.train(asked["address"], request, asked["preset"], watch)
        remote.dispatch(cluster, f"train {name}", words, detach=asked["detach"], as_json=as_json, variables=variables)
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
