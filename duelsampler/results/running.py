"""Which settings a result covers, which of them are out of the running and why, and the trial of each."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

from duelsampler import checks
from duelsampler.log.duels import Audience
from duelsampler.posterior.marks import Mark
from duelsampler.posterior.posterior import Posterior
from duelsampler.posterior.sources import Said, Sources
from duelsampler.results.display import counted, listed
from duelsampler.space.parameters import Choice
from duelsampler.space.space import Setting, Space, setting_key

Shown = tuple[Setting, int | None, str | None]  # with its trial and its context


def _listable(space: Space) -> list[Setting] | None:
    """Every candidate, or every setting of a space of choices."""
    if space.candidates is not None:
        return space.candidates
    only_choices = all(isinstance(p, Choice) or p.size == 1 for p in space.allowed.values())
    if not only_choices or space.size > checks.MAX_CANDIDATES or space.activity is not None:
        return None
    choices = [p.choices if isinstance(p, Choice) else [p.low] for p in space.allowed.values()]
    every = [dict(zip(space.allowed, values, strict=True)) for values in itertools.product(*choices)]
    return list(itertools.compress(every, space.allows(space.encode(every))))


def _shown(said: Said) -> Iterator[Shown]:
    for duel in (answer.duel for answer in said.answers):
        for setting, trial in itertools.zip_longest(duel.options, duel.trials or ()):
            yield setting, trial, duel.context
    yield from ((rating.setting, rating.trial, rating.context) for rating in said.ratings)


def _by_key(settings: Iterable[Setting]) -> dict[Hashable, Setting]:
    return {setting_key(setting): setting for setting in settings}


def named(judges: set[str | None], audience: Audience) -> str:
    """A personal result names nobody else."""
    if audience.judge is not None:
        return repr(audience.judge) if audience.judge in judges else counted(len(judges), "other judge")
    return listed(sorted(filter(None, judges))) or "a judge"


def _why(mark: Mark, audience: Audience) -> str:
    if mark.broke_limit:
        return "it broke a measured limit"
    if mark.crashed:
        return "it was marked as failed"
    return f"{named(mark.people or mark.proxies, audience)} marked it unacceptable"


class Running:
    def __init__(self, posterior: Posterior, sources: Sources, audience: Audience) -> None:
        self._space, self._sources, self._context = posterior.space, sources, audience.context
        self.said = sources.said.get(sources.proxy(audience.judge), Said())  # what the result rests on
        self.marks, self._audience = sources.ruled_out(audience.judge), audience
        outcomes = posterior.ensemble.task.outcomes
        self.front = [outcomes.trials[row] for row in posterior.front] if outcomes else []

    @cached_property
    def answers(self) -> Counter[Hashable]:
        """How many answers and ratings each setting took part in."""
        said = Said() if self.said.measured else self.said
        counts = Counter[Hashable](setting_key(rating.setting) for rating in said.ratings)
        for answer in said.answers:
            counts.update(dict.fromkeys(map(setting_key, answer.duel.options), answer.count))
        return counts

    @cached_property
    def listed(self) -> list[Setting] | None:
        """All the settings, where they can be listed. A context that came with items of its own has no other's."""
        every, answers = _listable(self._space), self._sources.answers
        if every is None or self._context is None or not (self._space.is_list or self._space.candidates):
            return every
        if any(answer.duel.context == self._context and not answer.duel.attached for answer in answers):
            return every
        shown = list(_shown(Said(answers, self._sources.ratings)))
        own = {setting_key(setting) for setting, _, context in shown if context == self._context}
        foreign = {setting_key(setting) for setting, _, _ in shown} - own
        return every if own.isdisjoint(_by_key(every)) else [s for s in every if setting_key(s) not in foreign]

    @cached_property
    def _met(self) -> list[Shown]:
        """What was judged or measured. The other option of a duel that crashed was neither."""
        sources = self._sources
        judged = Said([answer for answer in sources.answers if not answer.is_crash], sources.ratings)
        return [*_shown(judged), *((trial.setting, trial.trial, None) for trial in sources.measured if trial.outcomes)]

    @cached_property
    def tried(self) -> dict[Hashable, Setting]:
        tried = _by_key(setting for setting, _, _ in self._met)
        if tried.keys() <= self.marks.keys():
            return tried | _by_key(option for answer in self._sources.answers for option in answer.duel.options)
        return tried | _by_key(mark.setting for mark in self.marks.values())

    @cached_property
    def scored(self) -> list[Setting]:
        """By default."""
        if self.listed is not None and not self.front:
            return self.listed
        return list((self.tried | _by_key(mark.setting for mark in self.marks.values())).values())

    @cached_property
    def by_objective(self) -> list[Shown]:
        """Best first, while a sole objective is all that there is to go by."""
        ratings = sorted(self.said.ratings if self.said.measured else (), key=lambda rating: -rating.value)
        return [(rating.setting, rating.trial, None) for rating in ratings]

    @cached_property
    def trials(self) -> dict[Hashable, int | None]:
        """One for each setting, so that every view names the same."""
        sources = self._sources
        shown = sorted(_shown(Said(sources.answers, sources.ratings)), key=lambda entry: entry[1] or 0)
        likeliest_first = [
            *((trial.setting, trial.trial) for trial in self.front),
            *([sources.published] if sources.published else []),
            *(entry[:2] for entry in self.by_objective),
            *(entry[:2] for entry in shown if self._context is not None and entry[2] == self._context),
            *(entry[:2] for entry in shown),
            *((trial.setting, trial.trial) for trial in sources.measured),
        ]
        return {setting_key(setting): trial for setting, trial in reversed(likeliest_first)}

    def barred(self, settings: Sequence[Setting]) -> list[str | None]:
        """Why each can't be recommended, however well it is liked."""
        allowed = self._space.allows(self._space.encode(settings)).tolist()
        marks = (self.marks.get(setting_key(setting)) for setting in settings)
        return [
            _why(mark, self._audience) if mark else None if fits else "the space does not allow it"
            for mark, fits in zip(marks, allowed, strict=True)
        ]
