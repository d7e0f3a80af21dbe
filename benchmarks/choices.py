"""Many unordered choices, against a knock-out tournament with as many duels. The judge is simulated."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from benchmarks.players import Ours
from benchmarks.problems import Axis, Instance, Landscape
from benchmarks.runs import Row, Runner, column, mean_text, table

# choices, duels, and the noise in standard deviations of the choices' utilities
CASES = {f"{case[0]} choices, {case[1]} duels, noise {case[2]}": case for case in [
    (30, 29, 0.5), (30, 60, 0.5), (200, 199, 0.5), (200, 300, 0.5), (1000, 999, 0.5)
]}  # fmt: skip


def knock_out(players: list[int], duels: int, first_wins: Callable[[int, int], bool]) -> int:
    """Single elimination. Spare duels make the last matches best of five, and then of three, as far as they go."""
    spare, wins_needed = duels - len(players) + 1, [1] * (len(players) - 1)
    for matches in (range(len(wins_needed)), range(len(wins_needed) // 4)):
        for match in matches:
            if spare >= 1.4:  # A match that takes one more win lasts about this much longer.
                wins_needed[match], spare = wins_needed[match] + 1, spare - 1.4
    while len(players) > 1:
        pair, players, needed, wins = players[:2], players[2:], wins_needed.pop(), [0, 0]
        # Each match still to come keeps one duel.
        while max(wins) < needed and duels > len(players):
            wins[not first_wins(*pair)] += 1
            duels -= 1
        players.append(pair[wins[1] > wins[0]])
    return players[0]


def play(method: str, name: str, seed: int) -> Row:
    count, duels, noise = CASES[name]
    rng = np.random.default_rng(seed)
    merits = rng.standard_normal(count)
    landscape = Landscape([Axis(count, ordered=False)], lambda x: merits[x[..., 0].astype(int)], merits.argmax()[None])
    instance, ranks = Instance(landscape, noise, rng), 1 + np.argsort(np.argsort(-merits))

    def first_wins(*pair: int) -> bool:
        return not instance.perceive(np.array(pair)[:, None]).argmax()

    if method == "knock-out":  # It is cheap, so each seed averages many tournaments.
        picks = [knock_out(rng.permutation(count).tolist(), duels, first_wins) for _ in range(100)]
        return {"rank": float(ranks[picks].mean())}
    player = Ours(landscape, seed)
    for _ in range(duels):
        player.tell(points := player.ask(), int(instance.perceive(points).argmax()))
    return {"rank": float(ranks[int(player.recommend()[0])])}


def report(runner: Runner) -> dict[str, str]:
    lines = []
    for name, (count, _, _) in CASES.items():
        rows = runner.rows(play, [("ours", name), ("knock-out", name)], share={30: 4, 200: 1.6, 1000: 0.4}[count])
        ours, theirs = (np.array(column(rows, "rank", method=method)) for method in ("ours", "knock-out"))
        lines.append([name, len(ours), mean_text(ours), mean_text(theirs)])
    return {"choices": table(["Rank of the pick", "Runs", "duelsampler", "Knock-out"], lines)}
