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


def ticks(axis):
    return [" ".join(tick.get_text().split()) for tick in axis.get_ticklabels()]


@pytest.mark.slow
def test_every_choice_is_labelled_whole_and_no_label_covers_another():
    names = [f"a rather long name that differs only here: {n}, and then goes on" for n in range(7)]
    play(duels := plain({"c": ds.Categorical(names), "x": ds.Float(0, 1)}), 3, lambda setting: 0)
    play(listed := plain({"c": ds.Categorical(names)}), 3, lambda setting: 0)
    for figure, axis in [(plot.peak(duels), "xaxis"), (plot.progress(duels), "yaxis"), (plot.scores(listed), "yaxis")]:
        figure.savefig(io.BytesIO())
        axis = getattr(figure.axes[0], axis)
        assert sorted(ticks(axis)) == names
        boxes = [tick.get_window_extent() for tick in axis.get_ticklabels()]
        assert [box.count_overlaps(boxes) for box in boxes] == [1] * 7


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_a_name_in_any_script_is_written_or_numbered_and_never_boxes(caplog):
    names = ["合唱", "こんにちは", "เสียงร้อง", "\U0010ffff"]  # No font has the last.
    play(duels := plain({"種類": ds.Categorical(names)}), 3, lambda setting: 0)
    for draw in (plot.scores, plot.progress, plot.utility, plot.peak):
        (figure := draw(duels)).savefig(io.BytesIO())
    written = ticks(figure.axes[0].xaxis)
    assert written == [*names[:3], "choice 4"]
    assert caplog.text == ""


def test_the_learned_preference_is_on_the_scale_of_the_scores():
    play(duels := plain({"n": ds.Int(0, 4)}), 12, lambda setting: -abs(setting["n"] - 1))
    curve = dict(plot.utility(duels).axes[0].lines[0].get_xydata().tolist())
    assert [curve[row.setting["n"]] for row in duels.scores()] == pytest.approx(
        [r.score for r in duels.scores()], abs=1e-3
    )
