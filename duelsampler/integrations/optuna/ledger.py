"""A study's log, kept up to date at a cost that does not grow with it."""

from __future__ import annotations

import itertools
import threading
from typing import Any

import optuna

from duelsampler.integrations.optuna import private
from duelsampler.integrations.optuna.dashboard import IS_DASHBOARD
from duelsampler.integrations.optuna.options import CONFIG, Options, stored_options
from duelsampler.integrations.optuna.snapshot import Snapshot, goals_of, records_in, setting_in
from duelsampler.log.duels import Duel
from duelsampler.log.records import Record, RecordedLog
from duelsampler.space.space import Setting

# Optuna reads every running trial anew on each call, so one that is in none of this many latest duels is finished.
_ACTIVE_DUELS = 60
_FEW_TRIALS = 16  # For more, one query for all trials is quicker than one for each.


class Ledger:
    def __init__(self, study: optuna.Study) -> None:
        self._study, self._feed, self._lock = study, private.AttributeFeed(study, CONFIG), threading.RLock()
        self._attributes: dict[str, Any] = {}
        self._unread: dict[str, Record] = {}
        self._log = RecordedLog({}, {})
        self._swept = 0  # the duels whose trials `idle_trials` has looked at
        self._retired: set[int] = set()
        self.settings: dict[int, Setting] = {}  # of the trials that records name. They don't change.

    @property
    def is_dashboard(self) -> bool:
        return bool(self._attributes.get(IS_DASHBOARD))

    def _read(self) -> None:
        news = self._feed.news()
        self._attributes.update(news)
        self._unread.update(records_in(news))
        if self.is_dashboard:  # Its undo rewrites an attribute, which the feed does not follow.
            self._attributes = private.attributes_of(self._study)
            self._log, self._unread = RecordedLog({}, {}), records_in(self._attributes)

    def attributes(self) -> dict[str, Any]:
        with self._lock:
            self._read()
            return dict(self._attributes)

    def goals(self) -> dict[str, int]:
        """As of the latest reading."""
        return goals_of(self._study, self._attributes)

    def stored(self) -> Options | None:
        with self._lock:
            self._read()
            return stored_options(self._attributes)

    def snapshot(self) -> Snapshot:
        return Snapshot(self._study, self.attributes())

    def log(self) -> RecordedLog:
        with self._lock:
            self.stored()  # Refuses a later format.
            named = {trial for record in self._unread.values() for trial in record.get("trials", ())}
            unknown = {trial for trial in named if trial not in self.settings}
            if len(unknown) > _FEW_TRIALS:
                trials = [trial for trial in private.trials_of(self._study, False) if trial.number in unknown]
            else:
                trials = [trial for number in unknown if (trial := private.trial_at(self._study, number))]
            self.settings.update({trial.number: setting_in(trial) for trial in trials if trial.params})
            self._log, self._unread = self._log.extended(self._unread, self.settings), {}
            return self._log

    def idle_trials(self, closed: Duel) -> set[int]:
        """The trials that have gone out of use since the last call, now that this duel is closed."""
        with self._lock:
            log = self.log()
            unswept = max(_ACTIVE_DUELS, len(log.duels) - self._swept)
            latest = list(itertools.islice(reversed(log.duels.values()), unswept))
            self._swept = max(0, len(log.duels) - _ACTIVE_DUELS)
            idle = {trial for duel in [closed, *latest[_ACTIVE_DUELS:]] for trial in duel.trials or ()}
            idle -= {trial for duel in latest[:_ACTIVE_DUELS] for trial in duel.trials or ()}
            idle = {t for t in idle - self._retired if all(duel in log.closed for duel in log.duels_of.get(t, ()))}
            self._retired |= idle
        if len(idle) > _FEW_TRIALS:
            idle &= {trial.number for trial in private.trials_of(self._study, False) if not trial.state.is_finished()}
        return idle
