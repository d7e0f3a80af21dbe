import numpy as np
import pytest

import duelsampler as ds
from tests.support import plain, play

PEAK = {"w": 0.3, "x": 0.7, "y": 0.45, "z": 0.6}
COARSE = {"layers": ds.Int(0, 11), "heads": ds.Int(0, 3), "kind": ds.Categorical([0, 1, 2, 3])}


def distance(a, b):
    return np.linalg.norm([a[name] - b[name] for name in PEAK])


def utility(setting):
    miss = np.linalg.norm([distance(setting, PEAK), (setting["layers"] - 4) / 11, (setting["heads"] - 2) / 3])
    return -(miss**1.5) - 0.15 * setting["kind"]


def late_distance(seed):
    optimizer = plain(dict.fromkeys(PEAK, ds.Float(0, 1)) | COARSE, seed, reuse=True)
    return np.mean([distance(*duel.options) for duel in play(optimizer, 60, utility, noise=0.04, seed=seed)[30:]])


@pytest.mark.slow
def test_a_few_coarse_parameters_do_not_keep_the_duels_too_close_to_tell():
    # One run gives 0.37 ± 0.08. Climbing greedily, as on a grid, gives 0.13 ± 0.04, and twice the regret.
    assert np.mean([late_distance(seed) for seed in range(3)]) > 0.22
