"""Duels, answers and ratings: the only state that a run has."""
