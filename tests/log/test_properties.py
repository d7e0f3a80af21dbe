"""Seeded property tests: any space survives a file, and any sequence of verbs agrees with a simple model."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

import duelsampler as ds
from duelsampler.integrations.optuna import DuelStudy
from duelsampler.space.space import Space, setting_key
from tests.support import on_optuna, plain, suggest_square

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
SIZES = st.builds(lambda digits, power: digits * 10.0**power, st.floats(1, 10), st.integers(-12, 12))
VALUES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4)


@st.composite
def floats(draw):
    kind, width = draw(st.sampled_from(["plain", "log", "circular"])), draw(SIZES)
    low = width * draw(st.floats(1e-6, 1e3) if kind == "log" else st.floats(-1e3, 1e3))
    steps = draw(st.none() | st.integers(2, 10**9) | (st.nothing() if kind == "circular" else st.floats(1.5, 1e9)))
    return ds.Float(low, low + width, step=steps and width / steps, log=kind == "log", circular=kind == "circular")


@st.composite
def ints(draw):
    low, step = draw(st.integers(-(10**12), 10**12)), draw(st.integers(1, 1000))
    return ds.Int(low, low + draw(st.integers(0, 10**12)), step=step, log=low > 0 and draw(st.booleans()))


CHOICES = st.lists(VALUES, min_size=1, max_size=5, unique_by=lambda value: (isinstance(value, bool), value))
PARAMETERS = floats() | ints() | st.builds(ds.Ordinal, CHOICES) | st.builds(ds.Categorical, CHOICES)


def reloaded(optimizer):
    with tempfile.TemporaryDirectory() as folder:
        optimizer.save(path := Path(folder) / "run.json")
        return ds.Optimizer.load(path)


@settings(SEEDED, max_examples=100)
@given(st.dictionaries(st.text(max_size=3), PARAMETERS, min_size=1, max_size=4))
@example({"x": ds.Float(0, 1e6, step=1e-6)})
def test_any_setting_survives_encode_save_and_load(parameters):
    space = Space(parameters)
    assume(space.size > 1)
    corners = space.settle(np.tile([[0], [1]], len(space.names)))
    points = np.vstack([corners, space.sample(np.random.default_rng(0), 12)])
    drawn = [space.decode(point) for point in points]
    assert space.permits(drawn)
    np.testing.assert_allclose(space.encode(drawn), points, atol=1e-9)
    optimizer, options = ds.Optimizer(parameters), list({setting_key(s): s for s in drawn}.values())[:8]
    optimizer.tell(optimizer.attach(options), winner=0)
    [answer] = reloaded(optimizer).history
    assert repr(answer.duel.options) == repr(tuple(options))  # 1, 1.0 and True differ only there.


@settings(SEEDED, max_examples=100)
@given(floats() | ints(), floats() | ints())
def test_any_change_of_range_keeps_the_answers_and_shows_only_the_new(before, after):
    assume(before.size > 1 and after.size > 1 and not after.circular)
    optimizer = ds.Optimizer({"p": before})
    optimizer.tell(optimizer.attach([{"p": before.low}, {"p": before.decode(0.6 if before.circular else 1)}]), winner=0)
    optimizer.change_space({"p": after})
    loaded = reloaded(optimizer)
    assert loaded.history == optimizer.history
    space = loaded.backend.space()
    for point in space.sample(np.random.default_rng(0), 8):
        assert after.clean(value := space.decode(point)["p"], "It") == value


def test_a_step_far_finer_than_its_range():
    optimizer = plain({"x": ds.Float(0, 1e6, step=1e-6)})
    optimizer.tell(optimizer.ask(8), winner=0)
    assert reloaded(optimizer).history == optimizer.history


SETTINGS = st.sampled_from([{"x": x, "y": 0.5} for x in (0.0, 0.25, 0.5, 1.0)])
NAMES = st.sampled_from([None, "a", "b"])
SKIPPED = "skipped"


class Verbs(RuleBasedStateMachine):
    """The model is two lists and a dict. On Optuna, two programs take turns on one study."""

    def __init__(self, duels):
        super().__init__()
        self.duels, self.other = duels, None
        self.made, self.closed, self.ratings = [], {}, []

    @rule(options=st.lists(SETTINGS, min_size=2, max_size=3, unique_by=setting_key), judge=NAMES, context=NAMES)
    def attach(self, options, judge, context):
        duel = self.duels.attach(options, judge=judge, context=context)
        assert (list(duel.options), duel.context) == (options, context)
        assert duel.id not in [other.id for other, _ in self.made]
        self.made.append((duel, judge))

    def close(self, duel, said, call):
        if self.closed.setdefault(duel.id, said) == said:
            call()
        else:
            with pytest.raises(ValueError, match="Undo that"):
                call()

    @precondition(lambda self: self.made)
    @rule(data=st.data(), winner=st.sampled_from([0, 1, None]), judge=NAMES)
    def tell(self, data, winner, judge):
        duel, asked_for = data.draw(st.sampled_from(self.made))
        said = winner, judge or asked_for
        self.close(duel, said, lambda: self.duels.tell(duel, winner=winner, tie=winner is None, judge=judge))

    @precondition(lambda self: self.made)
    @rule(data=st.data())
    def skip(self, data):
        duel, _ = data.draw(st.sampled_from(self.made))
        self.close(duel, SKIPPED, lambda: self.duels.skip(duel.id))

    @precondition(lambda self: self.made)
    @rule(data=st.data())
    def undo(self, data):
        duel, _ = data.draw(st.sampled_from(self.made))
        if self.closed.pop(duel.id, None):
            self.duels.undo(duel)
        else:
            with pytest.raises(ValueError, match="nothing to undo"):
                self.duels.undo(duel)

    @rule(setting=SETTINGS, value=st.integers(1, 2), judge=NAMES, context=NAMES)
    def rate(self, setting, value, judge, context):
        self.ratings.append(rating := self.duels.rate(setting, value, judge=judge, context=context))
        assert (rating.setting, rating.value, rating.judge, rating.context) == (setting, value, judge, context)

    @precondition(lambda self: self.ratings)
    @rule(data=st.data())
    def undo_rating(self, data):
        self.duels.undo(self.ratings.pop(data.draw(st.integers(0, len(self.ratings) - 1))))

    @rule()
    def change_program(self):
        if isinstance(self.duels, ds.Optimizer):
            self.duels = reloaded(self.duels)
        else:
            self.duels, self.other = self.other or DuelStudy(self.duels.backend.study, suggest_square), self.duels

    @invariant()
    def agrees_with_the_model(self):
        answers = [(key, said) for key, said in self.closed.items() if said != SKIPPED]
        assert [(a.duel.id, (a.winner, a.judge)) for a in self.duels.history] == answers
        assert self.duels.pending == [duel for duel, _ in self.made if duel.id not in self.closed]
        assert self.duels.ratings == self.ratings


@pytest.mark.parametrize("make", [plain, on_optuna])
def test_any_sequence_of_verbs_agrees_with_a_simple_model(make):
    quick = settings(SEEDED, max_examples=40, stateful_step_count=30)
    run_state_machine_as_test(lambda: Verbs(make()), settings=quick)


@settings(SEEDED, max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["tell", "undo", "save"]), st.integers(0, 2)), max_size=25)
)
def test_programs_that_share_a_file_end_with_every_answer_that_none_undid(steps):
    with tempfile.TemporaryDirectory() as folder:
        first, path, standing = plain(), Path(folder) / "run.json", set()
        duels = [first.attach([{"x": x, "y": 0}, {"x": x, "y": 1}]) for x in (0, 0.5, 1)]
        first.save(path)
        programs = [ds.Optimizer.load(path) for _ in range(3)]
        for turn, (who, verb, which) in enumerate(steps):
            program = programs[who]
            if verb == "save":
                program.save(path)
            elif verb == "tell" and duels[which] in program.pending:
                program.tell(duels[which], winner=turn % 2, judge=str(turn))
                standing.add(str(turn))
            elif verb == "undo":
                for answer in program.history[which : which + 1]:
                    program.undo(answer.duel)
                    standing.discard(answer.judge)
        for program in programs * 2:
            program.save(path)
        for program in [*programs, ds.Optimizer.load(path)]:
            assert sorted(answer.judge for answer in program.history) == sorted(standing)
