"""`--address`: seeing a submitted command through as if it ran here."""

import json
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from inkmill import interrupts
from inkmill.cli.output import FOLLOWED_VARIABLE, RESULT_MARK, complain, note, result
from inkmill.errors import InkmillError

if TYPE_CHECKING:
    from inkmill.jobs.client import Client
    from inkmill.jobs.cluster import Cluster

Address = Annotated[str | None, Option(metavar="URL", help="Run as a job on the Ray cluster with this dashboard.")]
Storage = Annotated[
    str | None, Option("--storage", metavar="URI", help="For runs, and what nodes share. By default, Inkmill's home.")
]
Detach = Annotated[bool, Option("--detach", help="With --address: print the job's id, and do not wait.")]

type Show = Callable[[Any, list[str]], object]  # A command's result: its document, and its lines.


def place_work(address: str | None, root: str | None, detach: bool) -> None:
    from inkmill import storage

    if detach and not address:
        raise InkmillError("--detach leaves a job on a cluster; add --address, or leave it out")
    if address is not None and not address.strip():
        raise InkmillError("--address is empty; give the URL of a cluster's dashboard, or leave it out")
    storage.use_root(root)


def dispatch(
    cluster: Cluster,
    title: str,
    words: Sequence[object],
    *,
    detach: bool,
    as_json: bool,
    variables: Mapping[str, str] = {},
    show: Show | None = None,
) -> None:
    """Submit, follow, and exit as the job did. SIGINT and SIGTERM stop it; a lost terminal leaves it running."""
    signals: list[int] = []
    with interrupts.on_signals(signals.append):
        job = cluster.submit(title, words, {**variables, FOLLOWED_VARIABLE: "1"})
        again = f"inkmill jobs logs {job} --address {cluster.jobs.shown}"
        if detach and not signals:
            return result(as_json, {"job": job}, f"Submitted {job}. To follow it: {again}")
        note(f"Submitted {job}")
        try:
            status = follow(cluster.jobs, job, show or shown(as_json), signals)
        except InkmillError as error:
            raise InkmillError(
                f"{str(error).partition(';')[0]}; the job goes on, and you can follow it: {again}"
            ) from None
    if status:
        raise Exit(status)
    return None


def shown(as_json: bool) -> Show:
    return lambda document, lines: result(as_json, document, *lines)


class _Log:
    """A job's log holds both its streams."""

    def __init__(self, show: Callable[[Any], object]) -> None:
        self.show, self.rest, self.explained = show, "", False

    def read(self, text: str) -> None:
        *lines, self.rest = (self.rest + text).split("\n")
        for line in lines:
            if line.startswith(RESULT_MARK):
                self.show(json.loads(line.removeprefix(RESULT_MARK)))
            elif not line.startswith("Running entrypoint for job") and "\tINFO job_manager.py:" not in line:
                note(line.expandtabs())
            self.explained |= line.startswith((RESULT_MARK, "error: "))


def follow(jobs: Client, job: str, show: Show, signals: list[int]) -> int:
    results: list[Any] = []
    log, tailing, stopping = _Log(results.append), Future[None](), False

    def tail() -> None:
        try:
            tailing.set_result(jobs.tail(job, log.read))
        except Exception as error:
            tailing.set_exception(error)

    threading.Thread(target=tail, daemon=True).start()
    while True:
        ended = tailing.done()
        while results:
            show(*results.pop(0))
        if ended:
            break
        if signal.SIGHUP in signals or len(signals) > 2:
            return 128 + signals[-1]
        if signals and not stopping:
            stopping = True
            jobs.stop(job)
        time.sleep(0.1)
    tailing.result()
    log.read("\n" * bool(log.rest))
    summary = jobs.summary(job)
    if not summary.ended:
        raise InkmillError(f"the log of {job} broke off")
    if summary.status == "failed" and not log.explained:
        complain(f"{job} ended unexpectedly ({summary.message.partition(',')[0]}); what it had saved can be resumed")
    code = summary.exit_status or 1
    return {"succeeded": 0, "stopped": 128 + signal.SIGINT}.get(summary.status, code if code > 0 else 128 - code)
