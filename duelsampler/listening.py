"""The socket of the judging page or the service."""

from __future__ import annotations

import errno
import ipaddress
import socket

from duelsampler.checks import integer

THIS_COMPUTER = ("localhost", "127.0.0.1", "::1")


def listen(host: str, port: int) -> socket.socket:
    if not isinstance(host, str):
        raise TypeError(f"host must be a name or an address, as a string, not {host!r}.")
    if not 0 <= (port := integer(port, "port")) <= 65535:
        raise ValueError(f"port must be from 0 to 65535, not {port}.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        advice = " Choose another port, or 0 for any free one." * (error.errno == errno.EADDRINUSE)
        raise OSError(error.errno, f"Can't listen on port {port} of {host}: {error.strerror}.{advice}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def is_private(listener: socket.socket) -> bool:
    """Whether only this computer can connect."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket, host: str) -> str:
    bound, port = listener.getsockname()[:2]
    name = socket.gethostname() if ipaddress.ip_address(bound).is_unspecified else host
    return f"http://{f'[{name}]' if ':' in name else name}:{port}/"
