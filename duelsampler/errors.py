"""Errors that pass once the user's workers have done more."""


class NotReady(RuntimeError):
    """Too few trials have finished for `ask(finished=True)`. Ask again later."""


class UncheckedLimit(NotReady, ValueError):
    """A limit can't be worked out yet, so no trial is known to keep it."""
