"""What each format version stored must open, whole, for ever. Never edit a sample: add one."""

import shutil

import optuna
import pytest

import duelsampler as ds
from duelsampler.integrations.optuna import DuelStudy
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
