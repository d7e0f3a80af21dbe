"""The verbs that are the same on every back end. A back end only keeps the log and makes duels."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, SupportsIndex

from tqdm.auto import tqdm

from duelsampler import checks, machines
from duelsampler.backend import Backend
from duelsampler.log.answers import make_answer
from duelsampler.log.duels import Answer, Audience, Duel, Rating, check_option_count, check_role, clean_judge
from duelsampler.prior import Prior
from duelsampler.results.recommendation import Recommendation
from duelsampler.results.scores import Difference, Score
from duelsampler.space.space import Setting, Space


class Duels:
    backend: Backend  # For duelsampler's own modules. It is not public.

    def ask(
        self,
        n_options: int = 2,
        *,
        judge: str | None = None,
        context: str | None = None,
        line: bool = False,
        finished: bool = False,
        overall: bool = False,
    ) -> Duel:
        """The next duel to show. Asking again before telling gives a different one.

        It is chosen for the peak of `judge` in `context`, or with `overall` for the one best setting for all.
        With `line`, its options lie in order along one line through the space, for a slider. With `finished`,
        it makes no trial, but picks among those that your own workers have completed, and raises `NotReady`
        while there are too few.
        """
        size, line = check_option_count(n_options), checks.flag(line, "line")
        audience = replace(Audience.of(judge, context), overall=checks.flag(overall, "overall"))
        self.backend.log().check_room([audience])
        if not checks.flag(finished, "finished"):
            return self.backend.ask(size, audience, line).copy()
        if line:
            raise ValueError("line=True needs new trials, which finished=True does not make. Leave out one of them.")
        return self.backend.ask_finished(size, audience).copy()

    def attach(
        self, options: Sequence[Mapping[str, Any] | int], *, judge: str | None = None, context: str | None = None
    ) -> Duel:
        """A duel between settings of your own choice. On Optuna and Ax, trial numbers work too."""
        listed, audience = checks.sequence(options, "options", checks.MAX_CANDIDATES), Audience.of(judge, context)
        check_option_count(len(listed))
        self.backend.log().check_room([audience])
        return self.backend.attach(listed, audience).copy()

    def tell(
        self,
        duel: Duel | str,
        *,
        winner: SupportsIndex | None = None,
        worst: SupportsIndex | None = None,
        ranking: Sequence[SupportsIndex | Sequence[SupportsIndex]] | None = None,
        tie: bool = False,
        failed: Sequence[SupportsIndex] | None = None,
        judge: str | None = None,
        shown: Sequence[SupportsIndex] | None = None,
        strength: SupportsIndex | None = None,
        seconds: float | None = None,
    ) -> None:
        """Records one answer, as indexes into `duel.options`.

        Give one of `winner`, `worst`, `ranking` (best first; an inner list is tied) and `tie`.
        `failed` marks unacceptable settings, alone or beside one of those. `shown` is the order in
        which the judge met the options, if you changed it. `strength` says how much better the winner
        of two is, from 1 (slightly) to 3 (much), and `seconds` how long the judge took to decide.
        """
        log = self.backend.log()
        duel = log.find(duel)
        verdict = {"winner": winner, "worst": worst, "ranking": ranking, "tie": tie, "failed": failed}
        answer = make_answer(duel, **verdict, judge=judge, shown=shown, strength=strength, seconds=seconds)
        if duel.id not in log.closed:
            log.check_room([Audience(answer.judge)], answers=1)
            self.backend.close(log, duel, answer)
        elif (standing := log.closed[duel.id]) is None:
            raise ValueError(f"Duel {duel.id} was skipped. Undo that before you answer it.")
        elif standing != answer:
            raise ValueError(f"Duel {duel.id} already has a different answer. Undo that first to change it.")

    def optimize(
        self,
        compare: Callable[[Duel], SupportsIndex | Awaitable[SupportsIndex | None] | None],
        n_duels: int,
        *,
        judge: str | None = None,
        contexts: Sequence[str] | None = None,
        both_orders: bool = False,
        finished: bool = False,
        n_jobs: int = 1,
        catch: Iterable[type[Exception]] | type[Exception] = (),
        show_progress_bar: bool = False,
    ) -> None:
        """Has `compare` answer `n_duels` more duels, or fewer if `should_stop`. The judge's open duels come first.

        `compare(duel)` returns the winner's index, or None for a tie, and may be async. `n_jobs` calls run at once.
        If one raises an error in `catch`, its duel is skipped. Any other error ends the run, and the duel stays open.
        With `both_orders` it is also asked with the options swapped, and a disagreement is a tie.
        The duels go round the `contexts`, and aim at the one best setting for all.
        """
        if not callable(compare):
            raise TypeError(f"compare must be a function of a duel, not {checks.brief(compare)}.")
        if (count := checks.integer(n_duels, "n_duels")) < 0:
            raise ValueError(f"n_duels must not be negative, but is {count}.")
        if (jobs := checks.integer(n_jobs, "n_jobs")) < 1:
            raise ValueError(f"n_jobs is how many calls of compare run at once, so it is at least 1, not {jobs}.")
        machine = machines.Machine(compare, checks.flag(both_orders, "both_orders"), machines.check_catch(catch))
        finished, quiet = checks.flag(finished, "finished"), not checks.flag(show_progress_bar, "show_progress_bar")
        in_turn = machines.contexts_in_turn(contexts, self.backend.log(), judge := clean_judge(judge))

        def duels() -> Iterator[Duel]:
            yield from [duel for duel in self.pending if duel.asked_for == judge]
            while not self.should_stop(judge=judge):
                yield self.ask(judge=judge, context=next(in_turn), finished=finished, overall=contexts is not None)

        self.backend.log().check_room([Audience(judge)], answers=min(count, 1))
        with tqdm(total=count, unit="duel", disable=quiet) as bar:
            machines.answer_duels(self.backend, machine, duels(), count, jobs, bar.update)

    def skip(self, duel: Duel | str) -> None:
        """Closes a duel without an answer."""
        log = self.backend.log()
        duel = log.find(duel)
        if duel.id not in log.closed:
            self.backend.close(log, duel, None)
        elif log.closed[duel.id] is not None:
            raise ValueError(f"Duel {duel.id} already has an answer. Undo that before you skip it.")

    def rate(
        self, setting: Mapping[str, Any] | int, value: float, *, judge: str | None = None, context: str | None = None
    ) -> Rating:
        """Records a score on any scale, higher is better. On Optuna and Ax, a trial's number works too."""
        value, audience = checks.number(value, "A rating's value"), Audience.of(judge, context)
        self.backend.log().check_room([audience], ratings=1)
        return self.backend.rate(setting, value, audience).copy()

    def undo(self, duel: Duel | str | Rating) -> None:
        """Takes back an answer or a skip, after which the duel is pending again. Or takes back a rating."""
        log = self.backend.log()
        if isinstance(duel, Rating):
            self.backend.unrate(log, log.find_rating(duel))
            return
        duel = log.find(duel)
        if duel.id not in log.closed:
            raise ValueError(f"Duel {duel.id} is pending, so there is nothing to undo.")
        self.backend.reopen(log, duel)

    def set_role(self, judge: str, role: str) -> None:
        """Says how a judge's answers and ratings count, both earlier and later ones.

        A "proxy", such as a model or a metric, teaches only as far as it is found to agree with people.
        One who is "excluded" stays in the log, and teaches nothing. "person" is the default.
        """
        if (name := clean_judge(judge)) is None:
            raise TypeError("judge must be a name, as a string, not None.")
        log = self.backend.log()
        if check_role(role) != log.roles.get(name, "person"):
            log.check_room([Audience(name)])
            self.backend.set_role(name, role)

    @property
    def roles(self) -> dict[str, str]:
        """The role of each judge who is not a "person"."""
        return dict(self.backend.log().roles)

    @property
    def pending(self) -> list[Duel]:
        """The open duels, oldest first."""
        return [duel.copy() for duel in self.backend.showable(self.backend.log().pending)]

    @property
    def history(self) -> list[Answer]:
        """The answers in force, oldest first."""
        answers = self.backend.log().answers
        return [each for a in answers for each in [replace(a, duel=a.duel.copy(), count=1)] * a.count]

    @property
    def ratings(self) -> list[Rating]:
        """The ratings in force, oldest first."""
        return [rating.copy() for rating in list(self.backend.log().ratings)]

    def change_space(self, space: Any) -> None:
        """Gives the same parameters new ranges, steps or choices. Every answer is kept, and still teaches."""
        self.backend.change_space(space)

    def recommend(
        self, level: float = 0.9, *, judge: str | None = None, context: str | None = None, panel: bool = False
    ) -> Recommendation:
        """The best estimate of the optimum, with intervals that hold it with probability `level`.

        Without `judge` or `context`, it is about people and contexts like the run's. With `panel`, exactly the run's.
        """
        level, audience = checks.share(level, "level"), Audience.of(judge, context, panel)
        engine, log = self.backend.read()
        return engine.recommend(log, level, audience)

    def scores(
        self,
        settings: Sequence[Mapping[str, Any] | int] | None = None,
        *,
        judge: str | None = None,
        context: str | None = None,
        panel: bool = False,
        level: float = 0.9,
    ) -> tuple[Score, ...]:
        """Each setting's score in JNDs, best first, with an interval that holds it with probability `level`.

        By default that is every candidate, or every setting of a space of choices, or else every setting tried.
        On Optuna and Ax, trial numbers work too.
        """
        level, audience = checks.share(level, "level"), Audience.of(judge, context, panel)
        engine, log = self.backend.read()
        if settings is None:
            return engine.verdict(log, audience).scores(level) if engine.space.names else ()
        listed = enumerate(checks.sequence(settings, "settings", checks.MAX_CANDIDATES))
        if not (named := [self.backend.named(engine.space, option, f"Setting {index}") for index, option in listed]):
            return ()
        return engine.verdict(log, audience).scores(level, named)

    def difference(
        self,
        a: Mapping[str, Any] | int,
        b: Mapping[str, Any] | int,
        *,
        judge: str | None = None,
        context: str | None = None,
        panel: bool = False,
        level: float = 0.9,
    ) -> Difference:
        """By how many JNDs `a` leads `b`, with an interval, and the chance that `a` is really better."""
        level, audience = checks.share(level, "level"), Audience.of(judge, context, panel)
        engine, log = self.backend.read()
        pair = self._pair(engine.space, a, b)
        return next(engine.verdict(log, audience).differences(pair, level))[-1]

    def win_probability(
        self,
        a: Mapping[str, Any] | int,
        b: Mapping[str, Any] | int,
        *,
        judge: str | None = None,
        context: str | None = None,
        panel: bool = False,
    ) -> float:
        """The chance that a judge prefers `a` to `b` in one duel, given that one is preferred."""
        audience = Audience.of(judge, context, panel)
        engine, log = self.backend.read()
        return engine.win_probability(log, *self._pair(engine.space, a, b), audience)

    def prior(self) -> Prior:
        """What this run's judges suggest about the next person, for `prior=`. It needs five named judges."""
        engine, log = self.backend.read()
        return engine.prior(log)

    def _pair(self, space: Space, a: Any, b: Any) -> tuple[Setting, Setting]:
        return self.backend.named(space, a, "Setting a")[0], self.backend.named(space, b, "Setting b")[0]

    def should_stop(
        self, confidence: float = 0.9, tolerance: float = 0.75, *, judge: str | None = None, context: str | None = None
    ) -> bool:
        """Whether the recommendation is, with this confidence, hard to tell from the optimum.

        That is, the judge would prefer the optimum in less than `tolerance` of duels between them.
        """
        confidence = checks.share(confidence, "confidence")
        tolerance = checks.share(tolerance, "tolerance", above=0.5)
        audience = Audience.of(judge, context)
        engine, log = self.backend.read()
        return engine.should_stop(log, confidence, tolerance, audience)
