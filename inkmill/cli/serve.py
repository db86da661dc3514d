import socket
import time
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from inkmill import launch
from inkmill.cli.output import note, result

Port = Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")]


def serve(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Bundle folders or registered names.")],
    host: Annotated[str, Option(help="A loopback address.")] = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Answer HTTP on Ray Serve, until Ctrl-C."""
    from inkmill.server import serving

    with suppress(KeyboardInterrupt), serving(models, host, port) as server:
        result(False, None, f"Serving {', '.join(server.names)} at {server.url}")
        server.child.process.wait()
        raise server.child.failure("the server")


def ui(port: Port = 5000) -> None:
    """Show runs, curves, samples and models in MLflow's pages, until Ctrl-C."""
    from inkmill import storage

    port = launch.free_port(port)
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
