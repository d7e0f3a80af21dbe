"""What the marks of `failed=` rule out. A person's mark is evidence, to be weighed against other people's answers."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from duelsampler.log.duels import Answer, Rating
from duelsampler.space.space import Setting, setting_key


@dataclass
class Mark:
    """All that was said for and against one setting being unacceptable."""

    setting: Setting
    broke_limit: bool = False
    crashed: bool = False
    people: set[str | None] = field(default_factory=set)  # who marked it
    proxies: set[str | None] = field(default_factory=set)
    backers: set[str | None] = field(default_factory=set)  # other people, who liked it at least as much as another

    def rules_out(self, judge: str | None) -> bool:
        """For that judge, or else for everyone."""
        own = judge is not None and judge in self.people | self.proxies
        return self.broke_limit or self.crashed or own or len(self.people) > len(self.backers)


def _backing(answers: Sequence[Answer], ratings: Sequence[Rating]) -> Iterator[tuple[str | None, Setting]]:
    for answer in answers:
        for group in answer.order[:-1] or answer.order * answer.compares:
            yield from ((answer.judge, answer.duel.options[index]) for index in group)
    scales = defaultdict(list)
    for rating in ratings:
        scales[rating.judge, rating.context].append(rating)
    for own in scales.values():
        mean = statistics.fmean(rating.value for rating in own)
        yield from ((rating.judge, rating.setting) for rating in own if rating.value > mean)


def weigh_marks(
    answers: Sequence[Answer], ratings: Sequence[Rating], roles: Mapping[str, str], broke_limit: Sequence[Setting]
) -> dict[Hashable, Mark]:
    """By setting's key, oldest first. The answers of excluded judges must be left out."""
    marks: dict[Hashable, Mark] = {setting_key(setting): Mark(setting, broke_limit=True) for setting in broke_limit}
    for answer in answers:
        for setting in (answer.duel.options[index] for index in answer.failed):
            mark = marks.setdefault(setting_key(setting), Mark(setting))
            mark.crashed |= answer.is_crash
            (mark.proxies if answer.judge in roles else mark.people).add(answer.judge)
    if any(not mark.broke_limit and not mark.crashed for mark in marks.values()):
        for judge, setting in _backing(answers, ratings):
            if judge not in roles and (known := marks.get(setting_key(setting))) and judge not in known.people:
                known.backers.add(judge)
    return marks
