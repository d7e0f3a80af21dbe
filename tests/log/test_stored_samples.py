"""What each format version stored must open, whole, for ever. Never edit a sample: add one."""

import shutil

import optuna
import pytest

import duelsampler as ds
from duelsampler.integrations.optuna import DuelStudy
from duelsampler.report.roster import roster_table
from duelsampler.view import RunView
from tests.support import SAMPLES, open_storage, suggest_square


def open_sample(path):
    if path.name.startswith("optimizer"):
        return ds.Optimizer.load(path)
    if path.name.startswith("optuna"):
        return DuelStudy(optuna.load_study(study_name="s", storage=open_storage(str(path))), suggest_square)
    from ax.api.client import Client

    from duelsampler.integrations.ax import DuelExperiment

    return DuelExperiment(Client.load_from_json_file(str(path)))


@pytest.mark.parametrize("name", ["optimizer-1.json", "optuna-1.journal", "ax-1.json"])
def test_version_1(tmp_path, name):
    duels = open_sample(shutil.copy(SAMPLES / name, tmp_path / name))
    assert [(a.order, a.failed, a.judge, a.shown) for a in duels.history] == [
        (((0,), (1,)), (), None, None),
        (((0, 1),), (), "second seat", (1, 0)),
        (((2,), (0,)), (1,), None, (0, 1, 2)),
    ]
    assert [(option["x"], option["y"]) for option in duels.history[0].duel.options] == [(0.25, 0.75), (0.5, 0.125)]
    assert (len(duels.pending), len(duels.backend.log().skipped)) == (1, 1)
    assert duels.backend.read()[0].config.record()["seed"] == 7
    duels.tell(duels.pending[0], winner=0)
    assert len(duels.ask().options) == 2


@pytest.mark.parametrize("name", ["optimizer-2.json", "optuna-2.journal"])
def test_version_2(tmp_path, name):
    duels = open_sample(shutil.copy(SAMPLES / name, tmp_path / name))
    assert [(a.order, a.failed, a.judge, a.duel.context, a.shown, a.time.year) for a in duels.history] == [
        (((0,), (1,)), (), "ann", "café", None, 2026),
        (((2,), (0, 1)), (3,), "bo", "street", (3, 2, 1, 0), 2026),
    ]
    assert duels.history[0].duel.options == ({"x": 0.25, "y": 0.75}, {"x": 0.875, "y": 0.125})
    assert [(r.setting, r.value, r.judge, r.context) for r in duels.ratings] == [
        ({"x": 0.25, "y": 0.75}, 4.5, "ann", "café"),
        ({"x": 0.5, "y": 1.0}, -2, None, None),
    ]
    engine, log = duels.backend.read()
    assert (len(log.skipped), len(log.undone), engine.config.seed, engine.config.strategy) == (1, 2, 7, "thompson")
    assert engine.space.allowed["x"] == ds.Float(0, 0.5)
    reopened, line = duels.pending
    assert (reopened.context, line.line, len(line.options)) == ("café", True, 3)
    duels.tell(reopened, winner=0)
    assert duels.history[-1].judge == "cy"
    assert len(duels.ask().options) == 2


@pytest.mark.parametrize("name", ["optimizer-3.json", "optuna-3.journal", "ax-3.json"])
def test_version_3(tmp_path, name):
    duels = open_sample(shutil.copy(SAMPLES / name, tmp_path / name))
    assert [(a.order, a.judge, a.duel.context, a.strength, a.seconds) for a in duels.history] == [
        (((1,), (0,)), "ann", "café", 3, 1.5),
        (((0, 1),), "bo", "café", None, None),  # A second answer to the same duel.
        (((0,), (1,)), "model", None, None, None),
    ]
    first, second, _ = (answer.duel for answer in duels.history)
    assert first.options == second.options == ({"x": 0.25, "y": 0.75}, {"x": 0.875, "y": 0.125})
    assert [(r.setting, r.value, r.judge) for r in duels.ratings] == [({"x": 0.25, "y": 0.75}, 4.5, "ann")]
    assert duels.roles == {"model": "proxy", "bo": "excluded"}
    log = RunView(duels).whole_log
    assert (len(log.skipped), len(log.undone), log.start) == (1, 2, {"x": 0.5, "y": 0.5})
    assert duels.backend.read()[0].config.record() == {"seed": 7, "model": "auto", "priors": {}, "strategy": "rank"}
    if first.trials:
        assert log.goals == {"gain": 1, "cost": -1}
        assert first.outcomes == ({"gain": 0.25, "cost": 0.75}, {"gain": 0.875, "cost": 0.125})
    [reopened] = duels.pending
    duels.tell(reopened, winner=0)
    assert duels.history[-1].judge == "cy"
    assert len(duels.ask(finished=bool(first.trials)).options) == 2


@pytest.mark.parametrize("name", ["optimizer-4.json", "optuna-4.journal", "ax-4.json"])
def test_version_4(tmp_path, name):
    duels = open_sample(shutil.copy(SAMPLES / name, tmp_path / name))
    assert [(a.winner, a.judge, a.shown) for a in duels.history] == [(1, "ann", (0, 1))] * 3 + [(None, "bo", (0, 1))]
    assert duels.history[0].duel.options == ({"x": 0.25, "y": 0.75}, {"x": 0.875, "y": 0.125})
    if name.startswith("ax"):
        [limit] = duels.client._experiment.optimization_config.outcome_constraints
        assert limit.expression == "9*fat + 4*carbs <= 600"
    assert (duels.recommend().answers, len(duels.ask().options)) == (4, 2)


@pytest.mark.parametrize("name", ["optimizer-4-sittings.json", "optuna-4-sittings.journal", "ax-4-sittings.json"])
def test_version_4_with_sittings(tmp_path, name):
    log = open_sample(shutil.copy(SAMPLES / name, tmp_path / name)).backend.log()
    assert [row[:8] for row in roster_table(log)[1:]] == [
        ["ann", "yes", 2, 1, 0, 1, 0, 2],
        ["bo", "no", 0, 0, 0, 0, 0, None],
    ]
    assert [(answer.order, answer.winner) for answer in log.answers if answer.failed] == [((), None)]
    assert log.form == ({"question": "Which is warmer?"} if name.startswith("optimizer") else {})
