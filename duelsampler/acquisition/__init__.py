"""A posterior and a duel request, to the options of the next duel."""
