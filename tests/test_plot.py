import io

import pytest

import duelsampler as ds
from duelsampler import plot
from tests.support import plain, play

SPACES = {
    "one": {"x": ds.Float(1, 1000, log=True)},
    "twenty": {f"x{i}": ds.Float(0, 1) for i in range(20)},
    "choices": {"$a^$": ds.Categorical(["$\\bad$", "b"]), "size": ds.Ordinal(["s", "m", "l"]), "n": ds.Int(1, 4)},
}


@pytest.mark.parametrize("answers", [0, 3])
@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_every_plot_draws(space, answers):
    optimizer = plain(space)
    play(optimizer, answers, lambda setting: 0)
    for draw in (plot.peak, plot.progress):
        figure = draw(optimizer)
        figure.savefig(io.BytesIO())
        assert len(figure.axes) == len(space)
    assert plot.scores(optimizer)._repr_png_().startswith(b"\x89PNG")
    assert plot.utility(optimizer)._repr_png_().startswith(b"\x89PNG")
    assert plot.utility(optimizer, next(iter(space)))._repr_png_().startswith(b"\x89PNG")


def test_plots_show_the_recommendation_in_the_users_units(make_in_memory):
    duels = make_in_memory(SPACES["one"])
    play(duels, 6, lambda setting: -abs(setting["x"] - 30))
    best = duels.recommend().params["x"]
    [peak], [progress] = plot.peak(duels).axes, plot.progress(duels).axes
    assert peak.get_xscale() == progress.get_yscale() == "log"
    assert peak.lines[0].get_xdata()[0] == progress.lines[0].get_ydata()[-1] == pytest.approx(best)
    assert list(plot.scores(duels).axes[0].lines[0].get_xdata()) == [row.score for row in duels.scores()]
    with pytest.raises(ValueError, match="Did you mean 'x'"):
        plot.utility(duels, "xx")
