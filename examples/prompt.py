"""Asks for one answer in a terminal. It is a part of terminal.py and taste_test.py: run one of those."""

import argparse

ANSWERS = {"a": {"winner": 0}, "b": {"winner": 1}, "t": {"tie": True}}


def ask_person(duels, duel):
    """Reads a key and acts on it. Returns False if the person quits, which leaves the duel pending."""
    while True:
        try:
            key = input("[a] or [b], [t]ie, [s]kip, [u]ndo, [q]uit: ").strip().lower()
        except (EOFError, KeyboardInterrupt):
            return False
        if key in ("q", "quit"):
            return False
        if key in ANSWERS or key == "tie":
            duels.tell(duel, **ANSWERS[key[0]])
        elif key in ("s", "skip"):
            duels.skip(duel)
        elif key in ("u", "undo") and duels.history:
            duels.undo(duels.history[-1].duel)
        else:
            continue
        return True


def next_duel(duels):
    return duels.pending[0] if duels.pending else duels.ask()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    parser.print_help()
