"""Ax's own form for a win between two options: a completed batch whose two arms are labelled 1 and 0."""

from __future__ import annotations

from ax.core.base_trial import BaseTrial
from ax.core.data import DataRow

from duelsampler.integrations.ax import private
from duelsampler.integrations.ax.ledger import DEAD, KEY, PREFERENCE, Ledger, note_of
from duelsampler.log.duels import Answer, Duel
from duelsampler.log.records import Records, origin


def _live(ledger: Ledger, duel: str) -> list[BaseTrial]:
    return [batch for batch in ledger.batches.get(duel, ()) if batch.status not in DEAD]


def to_mirror(ledger: Ledger) -> tuple[list[BaseTrial], list[Answer]]:
    """The batches whose answers are no longer in force, and the wins that have no batch."""
    log, outdated, missing = ledger.log, [], []
    for duel in ledger.unmirrored:
        if duel not in log.duels and duel not in log.left_out:
            continue  # The batch may be all that is left of its answer.
        answers = filter(None, map(log.closed.get, log.copies(duel)))
        wins = [answer for answer in answers if len(answer.duel.options) == len(answer.order) == 2 and ledger.mirrors]
        for batch in _live(ledger, duel):
            winners = [win.winner for win in wins]
            if note_of(batch)["winner"] in winners and batch.index in ledger.experiment.data.trial_indices:
                del wins[winners.index(note_of(batch)["winner"])]
            else:
                outdated.append(batch)
        missing += wins
    return outdated, sorted(missing, key=lambda answer: (answer.duel.trials, answer.duel.id))


def mirror(ledger: Ledger) -> list[BaseTrial]:
    """Brings the batches into line with the log. Returns those that are new or changed."""
    experiment, (changed, missing), rows = ledger.experiment, to_mirror(ledger), []
    for batch in changed:
        batch.mark_abandoned(reason="It no longer stands for an answer.", unsafe=True)
    for answer in missing:
        sources = list(answer.duel.trials or ())
        arms = [experiment.trials[index].arm for index in sources]
        batch = experiment.new_batch_trial().add_arms_and_weights(arms=arms)
        batch.update_run_metadata({KEY: {"duel": origin(answer.duel.id), "winner": answer.winner, "trials": sources}})
        changed.append(batch.mark_running(no_runner_required=True).mark_completed())
        for option, arm in enumerate(arms):
            rows.append(DataRow(batch.index, arm.name, PREFERENCE, PREFERENCE, float(option == answer.winner), 0.0))
    if rows:
        private.add_rows(experiment, rows)
    return changed


def orphans(ledger: Ledger) -> list[Answer]:
    """The wins of which only a batch is left. Those whose trials were left out of a clone are not missed."""
    answered = {origin(record["duel"]) for record in ledger.records.values() if record["kind"] == "answer"}
    unknown = [batch for duel in ledger.batches if duel not in answered for batch in _live(ledger, duel)]
    names = {index: ledger.experiment.trials[index].arm.name for index in ledger.settings} if unknown else {}
    trial_with = {name: index for index, name in sorted(names.items(), reverse=True)}
    found = []
    for batch in unknown:
        note = note_of(batch)
        if all(arm.name in trial_with for arm in batch.arms):
            pairs = zip(note["trials"], batch.arms, strict=True)
            trials = tuple(index if names.get(index) == arm.name else trial_with[arm.name] for index, arm in pairs)
            duel = Duel(note["duel"], tuple(ledger.settings[index] for index in trials), trials, attached=True)
            found.append(Answer(duel, ((note["winner"],), (1 - note["winner"],))))
    return found


def recovered(ledger: Ledger, lost: list[Answer]) -> Records:
    """Records for the wins of which only a batch is left."""
    records: Records = {}
    for answer in lost:
        for key, record in (ledger.log.opening(answer.duel), ledger.log.closing(answer.duel, answer)):
            records[key] = record | {"sequence": record["sequence"] + len(records)}
    return records
