"""What the service takes and gives. The verbs check the values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from duelsampler.results.recommendation import Recommendation
from duelsampler.validation import Fields


class Ask(Fields):
    n_options: int | None = Field(None, description="From 2 to 8. By default the TOML file's `options`, or 2.")
    judge: str | None = None
    context: str | None = Field(None, description="The scene or material, such as a café.")
    line: bool = Field(False, description="The options lie in order along a line, for a slider.")
    overall: bool = Field(False, description="The duel is in that context, but aims at the one best setting for all.")


class Tell(Fields):
    """One of winner, worst, ranking and tie, or failed alone. Each number is an index into the duel's options."""

    winner: int | None = None
    worst: int | None = None
    ranking: list[int | list[int]] | None = Field(None, description="The best first. An inner list is tied.")
    tie: bool = False
    failed: list[int] | None = Field(None, description="Options that are unacceptable.")
    judge: str | None = None
    shown: list[int] | None = Field(None, description="The order in which they were met, if the app changed it.")
    strength: int | None = Field(None, description="How much better the winner of two is, from 1 to 3.")
    seconds: float | None = Field(None, description="How long it took to decide.")


class Whose(Fields):
    """In a query everything is text, so here it is converted."""

    model_config = {"strict": False}  # noqa: RUF012
    judge: str | None = None
    context: str | None = None
    panel: bool = False


class NewRun(BaseModel):
    run: str


class NewDuel(BaseModel):
    id: str
    options: list[dict[str, Any]]


class Problem(BaseModel):
    detail: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Advice(Recommendation):
    """What `duelsampler best --json` prints, and whether more answers would change it."""

    should_stop: bool
