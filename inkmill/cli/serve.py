import socket
import time
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from inkmill import launch, ports
from inkmill.cli import remote
from inkmill.cli.output import note, result
from inkmill.cli.remote import Address, Detach, Storage
from inkmill.errors import InkmillError
from inkmill.hardware import parse_range

Port = Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")]


def serve(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Bundle folders or registered names.")],
    host: Annotated[str, Option(help="Anything but loopback needs INKMILL_API_KEY to be set.")] = "127.0.0.1",
    port: Port = 8000,
    replicas: Annotated[
        str | None, Option(metavar="N|MIN-MAX", help="For each deployment. By default, from 1 to what fits.")
    ] = None,
    cpus: Annotated[int | None, Option(min=1, max=1024, help="A replica's threads. By default, up to 4.")] = None,
    gpus: Annotated[float | None, Option(help="A replica's share of a GPU. By default, equal parts.")] = None,
    resident: Annotated[int, Option(min=1, help="The most models that a replica keeps loaded.")] = 8,
    queue: Annotated[int, Option(min=2, max=100_000, help="The most requests that may wait or run.")] = 128,
    drain: Annotated[int, Option(min=0, max=86_400, metavar="SECONDS", help="To finish requests on stopping.")] = 30,
    address: Address = None,
    root: Storage = None,
    detach: Detach = False,
) -> None:
    """Answer HTTP and show the studio page, until Ctrl-C."""
    if not (gpus is None or gpus == 0 or 0.001 <= gpus <= 1):
        raise InkmillError(f"--gpus {gpus} is not a share of one GPU; give 0, or a number from 0.001 to 1")
    from inkmill.capacity import Capacity
    from inkmill.server import serving

    scale = parse_range("--replicas", replicas) if replicas else None
    capacity = Capacity(replicas=scale, cpus=cpus, gpus=gpus, resident=resident, queue=queue, drain_seconds=drain)
    remote.place_work(address, root, detach)
    if address:
        from inkmill.cli.progress import display
        from inkmill.jobs import commands

        options = {"host": host, "port": port, "replicas": replicas, "cpus": cpus, "gpus": gpus}
        options |= {"resident": resident, "queue": queue, "drain": drain}
        with display() as watch:
            cluster, words, variables = commands.serve(address, models, options, watch)
        remote.dispatch(cluster, "serve", words, detach=detach, as_json=False, variables=variables)
        return
    with suppress(KeyboardInterrupt), serving(models, host, port, capacity) as server:
        result(False, None, f"Serving {', '.join(server.names)} at {server.url}")
        logged = "It is on the cluster's head node" if launch.in_job() else f"Requests are logged in {server.child.log}"
        note(f"Open that address for the studio. {logged}")
        server.child.process.wait()
        raise server.child.failure("the server")


def ui(port: Port = 5000) -> None:
    """Show runs, curves, samples and models in MLflow's pages, until Ctrl-C."""
    from inkmill import storage

    port = ports.free_port(port)
    from inkmill.tracking import Tracking

    tracking = Tracking()
    if tracking.uri.startswith("http"):
        note("MLFLOW_TRACKING_URI names a server, which shows the pages itself; open that address in a browser.")
        return
    with (
        suppress(KeyboardInterrupt),
        launch.child(tracking.ui_command(port), storage.home() / "logs" / "ui.log") as child,
    ):
        while child.running:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                result(False, None, f"MLflow is at http://127.0.0.1:{port}")
                child.process.wait()
            time.sleep(0.2)
        raise child.failure("MLflow")
