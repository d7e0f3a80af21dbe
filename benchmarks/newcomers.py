"""What a prior from earlier people gives the next one: simulated people, and recorded ones each left out in turn."""

from __future__ import annotations

import functools
import json
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

import duelsampler as ds
from benchmarks import colours, recorded
from benchmarks.players import Ours, score
from benchmarks.problems import Array, Problem, bell, tilted
from benchmarks.runs import FIRST_SEED, Row, Runner, column, geometric_text, log_regret, mean_text, table
from benchmarks.teams import SPREAD, Listener

EARLIER, EACH = 30, 20  # people, and answers from each
_NEWCOMERS, _FAR = 4, 2  # for each prior
_DISTANT = 0.35  # in every parameter, from the people's mean peak
_DUELS = (4, 8, 16)  # with recorded people
POPULATIONS = {
    f"{shape.__name__} {dims}": Problem("people", shape, dims, 0.2) for dims in (4, 8) for shape in (bell, tilted)
}


def _scored(listener: Listener, seed: int, counts: tuple[int, ...], prior: ds.Prior | None = None) -> list[Row]:
    optimizer, scores = Ours(listener.instance.landscape, seed, prior=prior).optimizer, []
    for count in range(1, counts[-1] + 1):
        listener.answer(optimizer, optimizer.ask())
        scores += [score(optimizer.recommend(), listener.instance)] if count in counts else []
    return scores


def population(name: str, seed: int) -> tuple[ds.Prior, list[Listener], list[Listener]]:
    """The prior from people who each had a run of their own, newcomers like them, and newcomers far from them."""
    instance = POPULATIONS[name].instance(seed)
    peak, rng = instance.landscape.optimum, np.random.default_rng([seed, 1])
    people = [Listener(instance, own) for own in peak + SPREAD * rng.standard_normal((EARLIER + _NEWCOMERS, len(peak)))]
    together = people[0].optimizer(seed)
    for index, person in enumerate(people[:EARLIER]):
        own = person.optimizer(100 * seed + index)
        for _ in range(EACH):
            person.answer(own, own.ask())
        for answer in own.history:
            together.tell(together.attach(answer.duel.options), winner=answer.winner, judge=str(index))
    away = np.where(peak > 0.5, -1, 1) * rng.uniform(_DISTANT, _DISTANT + 0.1, (_FAR, len(peak)))
    return together.prior(), people[EARLIER:], [Listener(instance, peak + step) for step in away]


def _simulated(name: str, seed: int) -> Row:
    prior, like, far = population(name, seed)
    row: Row = {"bytes": len(json.dumps(prior.record())), "warm 8": [], "cold 8": [], "cold 20": []}
    for index, person in enumerate(like):
        scores = _scored(person, 100 * seed + index, (8,), prior) + _scored(person, 100 * seed + index, (8, 20))
        for field, found in zip(("warm 8", "cold 8", "cold 20"), scores, strict=True):
            row[field].append(found)
    for field, given in (("far, warm", prior), ("far, cold", None)):
        row[field] = [_scored(person, 100 * seed + index, (30,), given)[0] for index, person in enumerate(far)]
    return row


class Recorded:
    """Recorded people, who all judged the same few settings. `beats[person, a, b]` is 1, 0, or 0.5 for a tie."""

    def __init__(self, space: dict, settings: list[dict], beats: Array) -> None:
        self.space, self.settings, self.beats = space, settings, beats

    def optimizer(self, seed: int, prior: ds.Prior | None = None) -> ds.Optimizer:
        return ds.Optimizer(self.space, candidates=self.settings, seed=seed, prior=prior)

    def answer(self, person: int, optimizer: ds.Optimizer, duel: ds.Duel, judge: str | None = None) -> None:
        share = self.beats[(person, *map(self.settings.index, duel.options))]
        if np.isnan(share):
            optimizer.skip(duel)
        else:
            optimizer.tell(duel, judge=judge, **({"tie": True} if share == 0.5 else {"winner": int(share < 0.5)}))

    def ranks(self, person: int, seed: int, prior: ds.Prior | None) -> list[float]:
        """Of the pick, by the person's own share of wins."""
        ranks = rankdata(-np.nanmean(np.hstack([self.beats[person], 1 - self.beats[person].T]), axis=1))
        optimizer, found = self.optimizer(seed, prior), []
        for count in range(1, _DUELS[-1] + 1):
            self.answer(person, optimizer, optimizer.ask())
            found += [ranks[self.settings.index(optimizer.recommend().params)]] if count in _DUELS else []
        return found

    @functools.cache  # noqa: B019
    def own_duels(self, person: int) -> list[tuple[dict, ...]]:
        optimizer = self.optimizer(FIRST_SEED + person)
        for _ in range(EACH):
            self.answer(person, optimizer, optimizer.ask())
        return [answer.duel.options for answer in optimizer.history]

    def prior_without(self, person: int) -> ds.Prior:
        together = self.optimizer(FIRST_SEED)
        for other in set(range(len(self.beats))) - {person}:
            for options in self.own_duels(other):
                self.answer(other, together, together.attach(options), str(other))
        return together.prior()


@functools.cache
def _recorded(name: str, source: Path) -> Recorded:
    if name == "Colours":
        people = [colours.read(source, person) for person in colours.PEOPLE]
        beats = np.array([np.select([p.picks == 1, p.picks == 2], [1, 0], np.nan) for p in people])
        return Recorded(colours.SPACE, people[0].settings, np.where(np.eye(beats.shape[1]), np.nan, beats))
    study = {"Snacks": recorded.snacks, "Cocktails": recorded.cocktail}[name](source)
    settings = list({str(s): s for record in study.records for s in (record.setting, record.other) if s}.values())
    beats = np.full((len(study.by_judge()), len(settings), len(settings)), np.nan)
    for own, records in zip(beats, study.by_judge(), strict=True):
        if name == "Cocktails":  # The higher rating wins. Two recipes were served twice.
            values = np.array([np.mean([r.value for r in records if r.setting == setting]) for setting in settings])
            own[:] = (1 + np.sign(values[:, None] - values)) / 2
        for record in (record for record in records if record.other):
            first, second = settings.index(record.setting), settings.index(record.other)
            own[first, second], own[second, first] = 1, 0
    return Recorded(study.space, settings, beats)


def play(sources: dict[str, Path], method: str, name: str, seed: int) -> Row:
    if name in POPULATIONS:
        return _simulated(name, seed)
    study, person = _recorded(name, sources[name]), seed - FIRST_SEED
    priors = {"warm": study.prior_without(person), "cold": None}
    seeds = [seed + 100 * repeat for repeat in (1, 2)]
    return {field: np.mean([study.ranks(person, s, p) for s in seeds], axis=0).tolist() for field, p in priors.items()}


def _ratio(rows: list[Row], ours: str, theirs: str) -> str:
    """The error is over the priors, since one prior's newcomers are alike."""
    logs = [[log_regret(column(row[field], "regret")).mean() for row in rows] for field in (ours, theirs)]
    return geometric_text(np.subtract(*logs))


def report(runner: Runner, colour_file: Path | None, studies: Path | None) -> dict[str, str]:
    sources = {
        name: path for name, path in (("Cocktails", studies), ("Snacks", studies), ("Colours", colour_file)) if path
    }
    playing, lines = functools.partial(play, sources), []
    rows = runner.rows(playing, [("ours with a prior", name) for name in POPULATIONS])
    for dims in (4, 8):
        own = [row for row in rows if row["problem"].endswith(str(dims))]
        pairs = ("warm 8", "cold 20"), ("warm 8", "cold 8"), ("far, warm", "far, cold")
        held = mean_text([np.mean(column(row["warm 8"], "covered")) for row in own], ".0%")
        lines.append(
            [dims, *(_ratio(own, *pair) for pair in pairs), held, f"{max(column(own, 'bytes')) / 1000:.0f} kB"]
        )
    header = ["8 duels, against 20 without", "against 8 without", "A far person, at 30", "Held", "File"]
    tables, lines = {"newcomers": table(["Parameters", *header], lines)}, []
    for name, path in sources.items():
        people = range(len(_recorded(name, path).beats))
        own = runner.run(playing, [("ours with a prior", name, FIRST_SEED + person) for person in people])
        warm, cold = (np.array(column(own, field)).T for field in ("warm", "cold"))
        lines.append([name, *(f"{c.mean():.2f}, {mean_text(w - c, '+.2f')}" for w, c in zip(warm, cold, strict=True))])
    header = ["Rank without, and its change", *(f"{count} duels" for count in _DUELS)]
    return tables | ({"recorded newcomers": table(header, lines)} if lines else {})
