"""What the judges are asked, and how they answer."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duelsampler import checks
from duelsampler.log.duels import Duel, check_option_count, clean_context
from duelsampler.media import kind_of

_USUAL_OPTIONS = {"pick": 2, "graded": 2, "rank": 4, "slider": 8}


@dataclass(frozen=True)
class Form:
    question: str | None
    contexts: tuple[str | None, ...]  # Without any, it holds None alone.
    answer: str
    personal: bool
    n_options: int
    finished: bool  # Only trials that have finished are shown.
    shows_contexts: bool  # Not where they are files' names, which a blind test keeps from the judge.

    @classmethod
    def checked(
        cls, question: Any, contexts: Any, answer: Any, personal: Any, n_options: Any, finished: bool, size: float
    ) -> Form:
        """From the arguments of `serve`. `size` is how many settings there are."""
        if question is not None and not isinstance(question, str):
            raise TypeError(f"question must be a sentence, as a string, not {question!r}.")
        if not isinstance(answer, str) or answer not in _USUAL_OPTIONS:
            raise ValueError(f"answer must be 'pick', 'graded', 'rank' or 'slider', not {answer!r}.")
        names = [None] if contexts is None else [clean_context(name) for name in checks.sequence(contexts, "contexts")]
        if contexts is not None and (not names or None in names or len(set(names)) < len(names)):
            raise ValueError(f"contexts must list one or more different names, not {contexts!r}.")
        count = check_option_count(int(min(_USUAL_OPTIONS[answer], size)) if n_options is None else n_options)
        if answer == "graded" and count != 2:
            raise ValueError(f"answer='graded' compares two options, so n_options can't be {count}.")
        if answer == "slider" and finished:
            raise ValueError("answer='slider' needs new settings along a line, so it can't go with finished=True.")
        if count > size:
            raise ValueError(f"The space has only {size:.0f} settings, too few for n_options={count}.")
        question, personal = (question or "").strip() or None, checks.flag(personal, "personal")
        are_files = all(name and kind_of(Path(name)) for name in names)
        return cls(question, tuple(names), answer, personal, count, finished, shows_contexts=not are_files)

    def suits(self, duel: Duel, judge: str | None) -> bool:
        """Whether an open duel can be put to this judge."""
        return duel.context in self.contexts and duel.asked_for in (None, judge)

    def answer_for(self, duel: Duel) -> str:
        """A check, or a duel that was attached or is left from an earlier test, may not have the shape for it."""
        fits = {"slider": duel.line, "graded": len(duel.options) == 2}.get(self.answer, True)
        return self.answer if fits else "pick"
