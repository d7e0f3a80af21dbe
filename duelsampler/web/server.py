"""`serve`: checks its arguments, listens, and waits until the judging is over."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn

from duelsampler.log.duels import check_option_count
from duelsampler.optimizer import Optimizer
from duelsampler.space.space import Setting
from duelsampler.verbs import Duels
from duelsampler.web.app import create_app
from duelsampler.web.media import Renders
from duelsampler.web.panel import Panel


def serve(
    duels: Duels,
    render: Callable[[Setting], object] | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    render_trial: Callable[[int], object] | None = None,
    save_to: str | os.PathLike[str] | None = None,
    n_options: int = 2,
) -> None:
    """Serves a blind test, prints its address, and blocks until Ctrl-C or the page's Finish button.

    `render(setting)` returns text, a `pathlib.Path` to a picture, sound or video, a Pillow image or a
    Matplotlib figure. In its place, `render_trial` gets a trial's number. `save_to` is the file that an
    `Optimizer`, or an Ax client without a database, is saved to after each answer.
    """
    if not isinstance(duels, Duels):
        raise TypeError(f"serve needs an Optimizer, a DuelStudy or a DuelExperiment, not {duels!r}.")
    chosen: Any = render_trial if render is None else render
    if not callable(chosen) or (render is not None and render_trial is not None):
        raise TypeError("serve needs one function, as either render or render_trial.")
    if render_trial is not None and isinstance(duels, Optimizer):
        raise ValueError("A plain Optimizer has no trials, so give it render, not render_trial.")
    n_options = check_option_count(n_options)
    if save_to is not None:
        if os.path.isfile(save_to) and os.path.getsize(save_to) and not duels.backend.continues(save_to):
            raise ValueError(f"{save_to} holds answers that this run lacks. Load it to go on, or save to another file.")
        duels.backend.save(save_to)

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener, tempfile.TemporaryDirectory() as folder:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        address, port = listener.getsockname()[:2]
        secret = None if ipaddress.ip_address(address).is_loopback else secrets.token_urlsafe(16)
        panel = Panel(duels, Renders(chosen, render is None, Path(folder)), n_options, save_to)
        app = create_app(panel, host, secret, finish=lambda: setattr(server, "should_exit", True))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2))
        name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
        link = f"http://{f'[{name}]' if ':' in name else name}:{port}/" + (f"?key={secret}" if secret else "")
        print(f"Judge at {link}", flush=True)
        if save_to is None and isinstance(duels, Optimizer):
            print("Answers are only in memory. Pass save_to= to keep them in a file.", flush=True)
        _run(server, listener)


def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    """On a thread of its own, since a notebook's thread already runs an event loop."""
    stopped = threading.Event()

    def run() -> None:
        try:
            server.run([listener])
        finally:
            stopped.set()

    threading.Thread(target=run, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        while not stopped.wait(0.2):
            pass
    server.should_exit = True
    stopped.wait(5)
