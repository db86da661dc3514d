"""This machine's TCP ports."""

import errno
import os
import socket

from inkmill.errors import InkmillError


def listening(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def free_port(port: int = 0, host: str = "127.0.0.1") -> int:
    """The port if nothing listens on it; for 0, any such port."""
    try:
        with listening(host, port) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        option = "--host" if error.errno == errno.EADDRNOTAVAIL else "--port"
        raise InkmillError(f"cannot listen on {host}, port {port} ({reason}); choose another {option}") from None
