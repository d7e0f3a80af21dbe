"""A prior from earlier people: what it holds, whom it helps, and what it refuses. The judges are simulated."""

import json

import numpy as np
import optuna
import pytest

import duelsampler as ds
from duelsampler.integrations.optuna import DuelSampler, DuelStudy
from duelsampler.view import RunView
from tests.support import SAMPLES, SQUARE, attach_random, cone, on_optuna, plain, play, suggest_square, truthful

STORED = ds.Prior.load(SAMPLES / "prior-4.json")  # of people whose peaks are near that of `cone`


def with_team(duels, judges, each=12):
    rng = np.random.default_rng(0)
    for index in range(judges):
        peak = np.array([0.3, 0.7]) + 0.05 * rng.standard_normal(2)
        for points in rng.random((each, 2, 2)):
            duel = duels.attach([dict(zip("xy", point, strict=True)) for point in points], context="the clinic")
            duels.tell(duel, winner=np.linalg.norm(points - peak, axis=1).argmin(), judge=f"wearer {index}")
    return duels


@pytest.mark.slow
def test_it_says_where_the_peaks_lie_and_holds_no_name_and_no_answer(make_in_memory, tmp_path):
    (prior := (duels := with_team(make_in_memory(), 6)).prior()).save(path := tmp_path / "prior.json")
    assert (ds.Prior.load(path), prior.judges, cone(prior.peak) > -0.1) == (prior, 6, True)
    assert max(prior.spread.values()) < 0.2
    shown = [str(option["x"]) for answer in duels.history for option in answer.duel.options]
    assert [text for text in ("wearer", "clinic", *shown) if text in path.read_text()] == []


def test_it_needs_five_people(make_in_memory):
    with_team(duels := make_in_memory(), 5, each=1).set_role("wearer 0", "proxy")
    attach_random(duels, 2, truthful)
    with pytest.raises(ValueError, match="at least 5 named judges, and there are 4"):
        duels.prior()


def test_a_run_starts_from_it_and_keeps_it(make_in_memory, tmp_path):
    duels = make_in_memory(prior=STORED)
    duels.skip(duels.ask())
    if hasattr(duels, "save"):
        duels.save(tmp_path / "run.json")
        duels = type(duels).load(tmp_path / "run.json")
    else:
        duels = DuelStudy(optuna.load_study(study_name="s", storage=duels.backend.study._storage), suggest_square)
    advice = duels.recommend()
    assert (RunView(duels).config.prior, cone(advice.params) > -0.1) == (STORED, True)
    assert advice.summary.startswith("Going by earlier people alone")
    assert not duels.should_stop()


@pytest.mark.slow
def test_a_person_unlike_the_rest_gets_away():
    def liking(setting):
        return -np.hypot(setting["x"] - 0.85, setting["y"] - 0.15)

    play(duels := plain(prior=STORED), 25, liking)
    assert liking(duels.recommend().params) > -0.1


def test_a_list_of_choices_in_any_order():
    duels = plain({"c": ds.Categorical(list("pqrs"))})
    for judge in range(200):
        for pair in ("qp", "pr", "rs"):
            duels.tell(duels.attach([{"c": choice} for choice in pair]), winner=0, judge=str(judge))
    newcomer = plain({"c": ds.Categorical(list("srqp"))}, prior=duels.prior())
    assert [score.setting["c"] for score in newcomer.scores()] == list("qprs")


def test_where_people_share_little_one_answer_says_little_of_other_choices():
    space = {"c": ds.Categorical(list(range(16)))}
    weak = {"height": 4.0, "own_taste": 2.0, "liking": [0.3, -0.3] * 8, "one_peak": 0.0, "anchors": None}
    duels = plain(space, prior=ds.Prior(space=space, judges=30, peak={"c": 0}, spread={}, relevance={"c": 1.0}, **weak))
    before = duels.difference({"c": 2}, {"c": 3}).score
    duels.tell(duels.attach([{"c": 1}, {"c": 0}]), winner=0)
    assert 0 < duels.difference({"c": 2}, {"c": 3}).score < before


@pytest.mark.slow
def test_every_kind_of_parameter(tmp_path):
    space = {
        "hue": ds.Float(0, 360, circular=True),
        "rate": ds.Float(0.01, 100, log=True),
        "mode": ds.Categorical([None, "soft", True]),
        "size": ds.Ordinal(["s", "m", "l"]),
        "fixed": ds.Int(3, 3),
    }

    def liking(setting):
        return np.cos(np.radians(setting["hue"])) + (setting["mode"] is None)

    duels, rng = plain(space), np.random.default_rng(0)
    for turn in range(150):
        options = list(map(RunView(duels).space.decode, RunView(duels).space.sample(rng, 2)))
        duels.tell(duels.attach(options), winner=np.argmax(list(map(liking, options))), judge=str(turn % 6))
    duels.prior().save(path := tmp_path / "prior.json")
    assert liking(plain(space, prior=ds.Prior.load(path)).recommend().params) > 1.8


@pytest.mark.parametrize(
    ("space", "difference"),
    [
        (SQUARE | {"z": ds.Float(0, 1)}, "no parameter 'z'"),
        (SQUARE | {"y": ds.Float(0, 2)}, r"'y' is Float\(.*high=1.*here it is Float\(.*high=2"),
        (SQUARE | {"y": ds.Int(0, 1)}, "'y' is Float.*here it is Int"),
        ({"x": ds.Float(0, 1)}, "'y' is not among"),
    ],
)
def test_a_prior_for_another_space_is_refused_with_the_difference(space, difference, make_in_memory):
    with pytest.raises(ValueError, match=f"for another space: .*{difference}"):
        make_in_memory(space, prior=STORED).ask()


def test_it_outlasts_a_change_of_ranges_and_never_keeps_a_study_shut(tmp_path):
    (duels := plain(prior=STORED)).change_space(SQUARE | {"x": ds.Float(0.2, 3)})
    duels.save(tmp_path / "run.json")
    assert cone(ds.Optimizer.load(tmp_path / "run.json").recommend().params) > -0.2
    play(on_optuna(storage=(url := f"sqlite:///{tmp_path}/s.db"), prior=STORED), 1)
    play(later := on_optuna(SQUARE | {"z": ds.Float(0, 1)}, storage=url), 1)
    assert "The prior is not used: it has no parameter 'z'" in later.recommend().warnings[-1]


@pytest.mark.parametrize("kind", ["sqlite", "mariadb"])
@pytest.mark.slow
def test_it_is_kept_whole_in_optunas_databases(kind, location):
    play(on_optuna(storage=(url := location(kind)), prior=STORED), 1)
    assert RunView(on_optuna(storage=url)).config.prior == STORED


@pytest.mark.slow
def test_of_many_people_it_reads_only_as_many_as_it_needs():
    prior = with_team(plain(), 300, each=3).prior()
    assert (prior.judges, cone(prior.peak) > -0.1) == (120, True)


def test_mistakes(tmp_path):
    with pytest.raises(TypeError, match=r"Prior\.load"):
        DuelSampler(prior="prior.json")
    with pytest.raises(ValueError, match="needs model='auto'"):
        plain(prior=STORED, model="cone")
    plain().save(path := tmp_path / "run.json")
    for use, cause in ((STORED.save, "not an earlier prior"), (ds.Prior.load, "is not a prior")):
        with pytest.raises(ValueError, match=cause):
            use(path)
    for change, cause in [({"spread": {"x": 0.1}}, "'y'"), ({"height": "tall"}, "height"), ({"liking": [1]}, "anchor")]:
        path.write_text(json.dumps(STORED.record() | change))
        with pytest.raises(ValueError, match=f"run.json can't be read as a prior.*{cause}"):
            ds.Prior.load(path)


def test_a_personal_result_counts_that_persons_answers_and_names_nobody_else():
    duels = plain({"c": ds.Categorical(list("pqrs"))})
    for judge, count in (("Ann", 3), ("Bodil", 20), ("Cyrus", 20), ("Dmitri", 2)):
        for _ in range(count):
            duels.tell(duels.attach([{"c": "p"}, {"c": "q"}]), winner=0, judge=judge, shown=[0, 1])
    duels.tell(duels.attach([{"c": "p"}, {"c": "r"}, {"c": "s"}]), failed=[0, 1], judge="Cyrus")
    duels.set_role("Dmitri", "excluded")
    others, advice = ("Bodil", "Cyrus", "Dmitri"), duels.recommend(judge="Ann")
    assert all(name in str(duels.recommend()) for name in others)
    assert [name for name in others if name in f"{advice} {vars(advice)} {duels.scores(judge='Ann')}"] == []
    assert ("43 answers (3 of them this judge's)" in advice.summary, list(advice.judges)) == (True, ["Ann"])
