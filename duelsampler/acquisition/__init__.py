"""A posterior and a situation, to the options of the next duel."""
