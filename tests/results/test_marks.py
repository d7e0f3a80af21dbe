"""A mark is evidence, and a crash is not an answer. Every judge is simulated."""

import csv

import pytest

import duelsampler as ds
from duelsampler import tables
from duelsampler.view import RunView
from tests.support import cone, plain

SYSTEMS = {"system": ds.Categorical(["best", "fair", "poor"])}
BEST, FAIR, POOR = ({"system": name} for name in SYSTEMS["system"].choices)


def liked_by(duels, *judges):
    for judge in judges:
        for pair in [(BEST, FAIR), (BEST, POOR), (FAIR, POOR)] * 5:
            duels.tell(duels.attach(pair), winner=0, judge=judge)
    return duels


def mark(duels, judge):
    duels.tell(duels.attach([BEST, POOR]), failed=[0], judge=judge)


def test_a_mark_that_other_people_contradict_rules_nothing_out(make_in_memory):
    mark(duels := liked_by(make_in_memory(SYSTEMS), "ann", "ben", "cy"), "dee")
    advice = duels.recommend()
    assert advice.params == duels.scores()[0].setting == BEST
    assert any("'dee' marked system = best" in words and "3 other judges" in words for words in advice.warnings)
    assert any(BEST in duels.ask().options for _ in range(3))
    assert duels.recommend(judge="dee").params == FAIR


def test_a_proxy_s_mark_never_does():
    (duels := liked_by(plain(SYSTEMS), "ann")).set_role("model", "proxy")
    mark(duels, "model")
    assert duels.recommend().params == BEST
    assert any("proxy's mark rules nothing out" in words for words in duels.recommend().warnings)


@pytest.mark.parametrize(
    ("likers", "markers"), [(["ann"], ["ann"]), (["ann"], ["ben", "cy"]), (["ann", "ben"], [None])]
)
def test_a_lone_judge_s_mark_most_people_s_or_a_crash_removes_the_leader_and_the_result_says_so(likers, markers):
    duels = liked_by(plain(SYSTEMS), *likers)
    for judge in markers:
        mark(duels, judge)
    advice, (first, _, last) = duels.recommend(), duels.scores()
    assert advice.params == first.setting == FAIR
    assert (last.setting, last.chance_best, advice.choices["system"]["best"]) == (BEST, 0, 0)
    assert "small" not in advice.summary
    assert any("system = best would lead" in words and last.ruled_out in words for words in advice.warnings)


def test_a_crash_is_no_answer_and_no_win(make_in_memory, tmp_path):
    duels = make_in_memory()
    crashed, unseen, *shown = ({"x": x, "y": 0.7} for x in (0.3, 0.35, 0.9, 0.7, 0.5))
    duels.tell(duels.attach([crashed, unseen]), failed=[0])
    for pair in (shown[:2], shown[1:]):
        duels.tell(duels.attach(pair), winner=int(cone(pair[1]) > cone(pair[0])))
    advice, scores = duels.recommend(), duels.scores()
    assert (advice.answers, advice.best_seen) == (2, shown[-1])
    assert [row.setting for row in scores] == [*shown[::-1], crashed]
    assert (scores[-1].answers, scores[-1].chance_best, scores[-1].ruled_out) == (0, 0, "it was marked as failed")
    assert RunView(duels).start[0] == shown[0]
    tables.write(duels, tmp_path / "answers.csv")
    with open(tmp_path / "answers.csv", encoding="utf-8-sig") as file:
        assert [row["winner"] for row in csv.DictReader(file)] == ["", "b", "b"]
    tables.read(again := plain(), tmp_path / "answers.csv")
    assert [(a.order, a.failed) for a in again.history] == [(a.order, a.failed) for a in duels.history]
