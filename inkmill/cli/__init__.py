"""The `inkmill` command. Each command imports what it needs when it runs, so that `--help` and mistakes are quick."""

import signal
import sys
from typing import NoReturn

import typer

from inkmill import heap, interrupts
from inkmill.cli import convert, data, demo, draw, evaluate, jobs, models, serve, sweep, train
from inkmill.cli.output import complain
from inkmill.errors import InkmillError, explained

app = typer.Typer(
    help="Train GANs that redraw photos in illustrators' styles or draw characters, and serve them.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(data.prepare)
app.command()(data.label)
app.command()(draw.illustrate)
app.command()(draw.generate)
app.command()(draw.encode)
app.command()(evaluate.evaluate)
app.command()(sweep.sweep)
app.command("import")(models.import_checkpoint)
app.command()(models.export)
app.command()(serve.serve)
app.command()(serve.ui)
app.add_typer(train.app, name="train")
app.add_typer(models.app, name="models")
app.add_typer(jobs.app, name="jobs")
app.command("convert", hidden=True)(convert.run_task)


def _interrupt(_: int) -> NoReturn:
    raise KeyboardInterrupt


def main() -> None:
    if sys.argv[1:2] == ["generate"] and any(word.startswith("--steps") for word in sys.argv):
        heap.restart_with_lean_heap()
    status = 1
    heap.collect_seldom()
    heap.leave_promptly(lambda: status or 0)
    try:
        with interrupts.on_signals(_interrupt):
            status = app(sys.argv[1:] or ["--help"], prog_name="inkmill", standalone_mode=False)
    except (InkmillError, OSError) as error:
        status = complain(explained(error))
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "inkmill")
        status = 2 * complain(f"{error.format_message()} See `{command} --help`.")
    except KeyboardInterrupt, typer.Abort:
        status = 128 + signal.SIGINT
    sys.exit(status)
