"""The user's choices of seed, model, strategy and prior."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from duelsampler import checks
from duelsampler.members.peak.family import Flexible
from duelsampler.members.peak.paper import Bell, Cone, PaperModel, Parabola
from duelsampler.members.peak.shape import Model, PaddedLayout
from duelsampler.model.team import Team
from duelsampler.prior import Prior
from duelsampler.space.space import Space

_STRATEGIES = ("auto", "thompson", "rank")
_MODELS: dict[str, type[Model]] = {"auto": Flexible, "cone": Cone, "bell": Bell, "parabola": Parabola}


@dataclass(frozen=True)
class Config:
    """The user's choices, which every back end stores with its run."""

    seed: int
    model: Model
    strategy: str
    prior: Prior | None = None

    @classmethod
    def of(cls, seed: Any = None, model: Any = "auto", strategy: Any = "auto", prior: Any = None) -> Config:
        seed = secrets.randbits(31) if seed is None else checks.integer(seed, "seed")
        if seed < 0:
            raise ValueError(f"seed must not be negative, but is {seed}.")
        if not isinstance(model, PaperModel):
            if not isinstance(model, str) or model not in _MODELS:
                raise ValueError(
                    f"model must be one of {list(_MODELS)}, or a Cone, Bell or Parabola, not {checks.brief(model)}."
                )
            model = _MODELS[model]()
        if not isinstance(strategy, str) or strategy not in _STRATEGIES:
            raise ValueError(f"strategy must be one of {list(_STRATEGIES)}, not {checks.brief(strategy)}.")
        if not isinstance(prior, Prior | None):
            raise TypeError(f"prior must be a Prior, as from Prior.load(path), not {checks.brief(prior)}.")
        return cls(seed, model, strategy, prior)

    def __post_init__(self) -> None:
        if self.prior is not None and not self.model.doubts_one_peak:
            raise ValueError("The paper's models have priors of their own, so prior= needs model='auto'.")

    def check(self, space: Space) -> None:
        """Refuses priors of the wrong length, and a paper's model for more choices than it takes."""
        if not self.model.doubts_one_peak:
            checks.at_most(max(space.choice_counts, default=0), checks.MAX_MIXED_CHOICES, "choices under this model")
            self.model.constants(space, PaddedLayout.of(space, Team()))

    def record(self) -> dict[str, Any]:
        name = next(name for name, kind in _MODELS.items() if isinstance(self.model, kind))
        priors = asdict(self.model) if isinstance(self.model, PaperModel) else {}
        people = {"prior": self.prior.record()} if self.prior else {}
        return {"seed": self.seed, "model": name, "priors": priors, "strategy": self.strategy, **people}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Config:
        model = _MODELS[record["model"]](**record["priors"]) if record["priors"] else record["model"]
        prior = Prior.from_record(record["prior"]) if "prior" in record else None
        return cls.of(record["seed"], model, record["strategy"], prior)
