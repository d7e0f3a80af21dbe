import subprocess
import sys
from pathlib import Path

import httpx
import optuna
import pytest
from optuna_dashboard import save_note
from optuna_dashboard.preferential import create_study, load_study
from optuna_dashboard.preferential._system_attrs import get_skipped_trial_ids, report_skip

from duelsampler.integrations.optuna import DuelSampler, DuelStudy, ledger
from tests.support import cone, free_port, suggest_square
from tests.web.browsers import eventually


def deal(study):
    while study.should_generate():
        suggest_square(trial := study.ask())
        save_note(trial, f"card {trial.number}")


def judge(study, rounds):
    for _ in range(rounds):
        deal(study)
        beaten = {worse.number for _, worse in study.preferences}
        cards = sorted((t for t in study.trials if t.number not in beaten), key=lambda t: cone(t.params))
        study.report_preference(cards[1:], cards[0])


@pytest.mark.slow
def test_it_continues_a_study_that_the_gp_sampler_began(location):
    storage = location("sqlite")
    judge(create_study(n_generate=3, storage=storage, study_name="s"), 2)
    study = load_study(study_name="s", storage=storage, sampler=DuelSampler(seed=0))
    study.report_preference(study.trials[0], study.trials[0])
    judge(study, 22)
    duels = DuelStudy(optuna.load_study(study_name="s", storage=storage))
    assert len(duels.history) == 24
    assert cone(duels.recommend().params) > -0.08
    duels.publish()
    assert optuna.load_study(study_name="s", storage=storage).best_params == duels.recommend().best_seen


def new_cards(storage=None):
    deal(study := create_study(n_generate=2, storage=storage, study_name="s", sampler=DuelSampler(seed=0)))
    return study


def preferences(study):
    return sorted((better.number, worse.number) for better, worse in study.preferences)


def test_the_dashboard_sees_what_tell_and_undo_do(location):
    duels = DuelStudy(study := new_cards(location("sqlite")), suggest_square)
    duels.tell(duel := duels.attach([0, 1]), winner=1)
    assert (preferences(study), study.should_generate(), len(duels.history)) == ([(1, 0)], True, 1)
    duels.undo(duel)
    assert (preferences(study), study.should_generate()) == ([], False)
    duels.tell(duel, failed=[0, 1])
    deal(study)
    assert len(study.trials) == 4
    duels.undo(duel)
    duels.tell(duels.attach([0, 1, 2, 3]), ranking=[3, [1, 2]], failed=[0])
    assert preferences(study) == [(1, 0), (2, 0), (3, 0), (3, 1), (3, 2)]
    assert [trial.number for trial in study.best_trials] == [3]


def test_an_idle_trial_can_still_be_clicked(monkeypatch):
    monkeypatch.setattr(ledger, "_ACTIVE_DUELS", 1)
    duels = DuelStudy(study := new_cards(), suggest_square)
    duels.tell(duels.attach([0, 1]), tie=True)
    duels.tell(duels.attach([{"x": 0, "y": 0}, {"x": 1, "y": 1}]), tie=True)
    assert study.trials[0].state.is_finished()
    study.report_preference(study.trials[0], study.trials[1])
    assert len(duels.history) == 3


@pytest.mark.parametrize("read_before_copying", [False, True])
def test_a_skip_stays_with_its_trial_in_a_copy(location, read_before_copying):
    def skip(study, number):
        report_skip(study._study._study_id, study.trials[number]._trial_id, study._study._storage)

    source, target = location("sqlite"), location("sqlite")
    optuna.create_study(storage=target).ask()  # So the copy's ids are one higher.
    judge(study := new_cards(source), 2)
    skip(study, 2)
    if read_before_copying:
        deal(study)
    optuna.copy_study(from_study_name="s", from_storage=source, to_storage=target)
    copy = load_study(study_name="s", storage=target, sampler=DuelSampler())
    duels = DuelStudy(copy)
    assert {0, 1, 2} - set(duels.backend.survey().ready) == {2}
    attributes = copy._study._storage.get_study_system_attrs(copy._study._study_id)
    assert copy.trials[2]._trial_id in get_skipped_trial_ids(attributes)
    skip(copy, 0)
    assert {0, 1, 2} - set(duels.backend.survey().ready) == {0, 2}


@pytest.fixture
def dashboard(location):
    storage, port = location("sqlite"), free_port()
    study = create_study(n_generate=2, storage=storage, study_name="s", sampler=DuelSampler(seed=0))
    deal(study)
    command = [Path(sys.executable).with_name("optuna-dashboard"), storage, "--port", str(port), "-q"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            client = httpx.Client(transport=httpx.HTTPTransport(retries=9), trust_env=False)
            client.get(f"http://127.0.0.1:{port}/api/studies")
            yield study, f"http://127.0.0.1:{port}/dashboard/studies/1"
        finally:
            server.kill()


def press(page, label, index=0):
    """Of the buttons with this in their label."""
    found = (
        "[...document.querySelectorAll('button')].filter((b) => `${b.ariaLabel} ${b.textContent}`.match(arguments[0]))"
    )
    eventually(lambda: page.evaluate(f"{found}.filter((b) => !b.disabled)[arguments[1]]", label, index)).click()


@pytest.mark.slow
def test_clicks_skips_and_undos_in_the_real_dashboard(dashboard, new_page):
    study, url = dashboard
    duels, page = DuelStudy(study), new_page(url)
    page.sees("card 1")
    press(page, "Worst", 1)
    assert eventually(lambda: len(duels.history) == 1)
    assert duels.recommend().trial == 0

    press(page, "Undo")
    assert eventually(lambda: duels.history == [])

    page.reload()
    press(page, "skip trial")
    assert eventually(study.should_generate)
    deal(study)
    page.reload()
    page.sees("card 2")
    assert "card 0" not in page.texts("body")[0]
    press(page, "Worst")
    assert eventually(lambda: len(duels.history) == 1)
    assert set(duels.history[0].duel.trials) == {1, 2}
    assert set(duels.backend.survey().ready) == {1, 2}
