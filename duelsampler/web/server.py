"""`serve`: checks its arguments, listens, and waits until the judging is over."""

from __future__ import annotations

import contextlib
import inspect
import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import uvicorn

from duelsampler.checks import flag
from duelsampler.files import FilePath
from duelsampler.listening import address_of, is_private, listen
from duelsampler.log.duels import Audience
from duelsampler.optimizer import Optimizer
from duelsampler.verbs import Duels
from duelsampler.view import RunView
from duelsampler.web.app import create_app
from duelsampler.web.closing import Closing
from duelsampler.web.foreground import Foreground
from duelsampler.web.form import Form
from duelsampler.web.gallery import Gallery
from duelsampler.web.links import Links, clean_public_url
from duelsampler.web.notes import Notes, migrate_sittings
from duelsampler.web.panel import Panel
from duelsampler.web.plan import Plan
from duelsampler.web.render_errors import Troubles
from duelsampler.web.renders import Renders, Subject
from duelsampler.web.run_store import RunStore

Option = Mapping[str, Any] | int  # a setting, or a trial's number


def _choose_render(duels: Duels, render: Any, render_trial: Any, with_context: bool) -> Callable[..., object] | None:
    chosen: Callable[..., object] | None = render_trial if render is None else render
    if chosen is None and len(RunView(duels).whole_log.goals) > 1:
        return None
    if not callable(chosen) or (render is not None and render_trial is not None):
        raise TypeError(
            "serve needs one function, as either render or render_trial."
            + " Only a study with several objectives can be judged by its outcomes alone." * (chosen is None)
        )
    if render is None and isinstance(duels, Optimizer):
        raise ValueError("A plain Optimizer has no trials, so give it render, not render_trial.")
    arguments = ["number" if render is None else "setting", *["context"] * with_context]
    with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
        try:
            inspect.signature(chosen).bind(*arguments)
        except TypeError as error:
            name = "render_trial" if render is None else "render"
            raise TypeError(f"The function is called as {name}({', '.join(arguments)}), but: {error}.") from error
    return chosen


def _links(listener: socket.socket, host: str, public_url: str | None, notes: Notes, framed: bool) -> Links:
    address = public_url or address_of(listener, host)
    if framed:  # The owner's link is saved with the notebook, so it must not outlive the page.
        return Links(address, secrets.token_urlsafe(16), notes.judge_key, framed)
    if is_private(listener) and public_url is None:
        return Links(address, "", "judge", framed)
    return Links(address, notes.owner_key, notes.judge_key, framed)


class Server:
    """Takes the arguments of `serve`. It listens at once, and answers while `run` runs.

    `file_contexts` says that the contexts are files' names, even if they don't look it.
    """

    def __init__(
        self,
        duels: Duels,
        render: Callable[..., object] | None,
        host: str,
        port: int,
        *,
        render_trial: Callable[..., object] | None = None,
        save_to: str | os.PathLike[str] | None = None,
        n_options: int | None = None,
        question: str | None = None,
        reference: object = None,
        contexts: Sequence[str] | None = None,
        answer: str = "pick",
        personal: bool = False,
        instructions: str | None = None,
        practice: int = 0,
        per_judge: int | None = None,
        done_code: str | None = None,
        done_url: str | None = None,
        checks: Sequence[Sequence[Option]] = (),
        finished: bool = False,
        public_url: str | None = None,
        framed: bool = False,
        file_contexts: bool = False,
    ) -> None:
        if not isinstance(duels, Duels):
            raise TypeError(f"serve needs an Optimizer, a DuelStudy or a DuelExperiment, not {duels!r}.")
        chosen = _choose_render(duels, render, render_trial, contexts is not None)
        view, is_plain = RunView(duels), isinstance(duels, Optimizer)
        if (finished := flag(finished, "finished")) and is_plain:
            raise ValueError("A plain Optimizer has no trials to wait for, so leave out finished=True.")
        size = view.space.size if is_plain else float("inf")  # A study's space may still grow.
        form = Form.checked(question, contexts, answer, personal, n_options, finished, size)
        form = replace(form, shows_contexts=form.shows_contexts and not file_contexts)
        plan = Plan.checked(instructions, practice, per_judge, done_code, done_url, checks, view, render is None)
        view.log.check_room(Audience(None, context) for context in form.contexts)
        public_url = None if public_url is None else clean_public_url(public_url)

        with contextlib.ExitStack() as resources:
            self._listener = resources.enter_context(listen(host, port))
            folder = Path(resources.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            self._foreground, troubles = Foreground(), Troubles()
            renders = Renders(chosen, render is None, folder, self._foreground)
            gallery = Gallery(renders, form, reference, troubles)
            for check in plan.checks:  # One that can't be rendered would go unnoticed, since it is simply left out.
                for option in check.pair:
                    setting, trial = ({}, option) if isinstance(option, int) else (option, None)
                    renders.get(Subject(setting, trial, form.contexts[0]))
            self._run_store = RunStore(duels, save_to, troubles)
            place = Path(save_to).resolve() if save_to else (type(duels).__name__, self._listener.getsockname()[1])
            notes = Notes.open(str(place), self._run_store.log())
            notes.save()
            migrate_sittings(self._run_store)
            self.links = _links(self._listener, host, public_url, notes, framed)
            panel = Panel(self._run_store, form, plan, gallery, notes, troubles, self._foreground)
            self._closing = Closing(lambda: setattr(self._uvicorn, "should_exit", True))
            app = create_app(panel, self.links, self._closing)
            config = uvicorn.Config(
                app, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=2
            )
            self._uvicorn = uvicorn.Server(config)
            self._resources = resources.pop_all()

    def stop_in(self, seconds: float) -> None:
        self._closing.begin(seconds)

    def run(self, greeting: str = "") -> FilePath | None:
        """Renders on this thread, and answers requests on another: a notebook's thread has an event loop already.

        It prints `greeting` once Ctrl-C would end it quietly, and returns the file that the answers ended up in.
        """
        done = threading.Event()

        def answer_requests() -> None:
            try:
                self._uvicorn.run([self._listener])
            finally:
                done.set()

        with self._resources:
            with contextlib.suppress(KeyboardInterrupt):
                threading.Thread(target=answer_requests, daemon=True).start()
                if greeting:
                    print(greeting, flush=True)
                self._foreground.work_until(done)
            with contextlib.suppress(KeyboardInterrupt):  # A second one must not keep the answers from being saved.
                self._closing.stop()
                done.wait(5)
            self._run_store.save_at_the_end()
        return self._run_store.save_to


def serve(
    duels: Duels,
    render: Callable[..., object] | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    render_trial: Callable[..., object] | None = None,
    save_to: str | os.PathLike[str] | None = None,
    n_options: int | None = None,
    question: str | None = None,
    reference: object = None,
    contexts: Sequence[str] | None = None,
    answer: str = "pick",
    personal: bool = False,
    instructions: str | None = None,
    practice: int = 0,
    per_judge: int | None = None,
    done_code: str | None = None,
    done_url: str | None = None,
    checks: Sequence[Sequence[Option]] = (),
    finished: bool = False,
    public_url: str | None = None,
) -> None:
    """Serves a blind test, prints its address, and blocks until Ctrl-C or the owner's Finish button.

    `render(setting)` returns text, a `pathlib.Path` to a picture, sound or video, a Pillow image, a NumPy
    array, a Matplotlib figure or `(rate, samples)`. In its place, `render_trial` gets a trial's number.
    A study with several objectives needs neither. With `finished`, only trials that workers completed are shown.
    With `contexts`, either also gets the context. `answer` is "pick", "graded", "rank" or "slider".
    `save_to` is the file that an `Optimizer`, or an Ax client without a database, is saved to after each answer.
    docs/web.md has the rest.
    """
    server = Server(
        duels,
        render,
        host,
        port,
        render_trial=render_trial,
        save_to=save_to,
        n_options=n_options,
        question=question,
        reference=reference,
        contexts=contexts,
        answer=answer,
        personal=personal,
        instructions=instructions,
        practice=practice,
        per_judge=per_judge,
        done_code=done_code,
        done_url=done_url,
        checks=checks,
        finished=finished,
        public_url=public_url,
    )
    lines = [f"Judge at {server.links.owner}"]
    if server.links.owner_key:
        lines.append(f"That link has Results and Finish, so keep it. Give other judges {server.links.judge}")
    if save_to is None and isinstance(duels, Optimizer):
        lines.append("Answers are only in memory. Pass save_to= to keep them in a file.")
    if (saved := server.run("\n".join(lines))) is not None:
        print(f"The answers are in {saved}. To go on, load that file and serve it again.", flush=True)
