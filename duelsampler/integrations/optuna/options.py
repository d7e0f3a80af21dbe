"""The sampler's settings. The study keeps them, for a program that resumes it or only reads it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import optuna
from optuna.distributions import distribution_to_json, json_to_distribution

from duelsampler import checks
from duelsampler.config import Config
from duelsampler.integrations.optuna import private
from duelsampler.integrations.optuna.distributions import Distributions, is_storable
from duelsampler.log.records import FORMAT_VERSION

CONFIG = "duelsampler:config"  # a study attribute


@dataclass(frozen=True)
class Options:
    config: Config
    reuse: bool = True
    declared: Distributions = field(default_factory=dict)  # the sampler's `search_space`
    declared_at: float = math.inf  # The first trial that had it. A trial from then on may say otherwise.
    pins: dict[str, Any] = field(default_factory=dict)  # what a `PartialFixedSampler` fixes

    def storable(self) -> Options:
        declared = {name: distribution for name, distribution in self.declared.items() if is_storable(distribution)}
        pins = {name: value for name, value in self.pins.items() if isinstance(value, str | int | float | None)}
        return replace(self, declared=declared, pins=pins)


def stored_options(attributes: Mapping[str, Any]) -> Options | None:
    if (record := attributes.get(CONFIG)) is None:
        return None
    checks.format_version(record.get("version"), FORMAT_VERSION, "this study's duelsampler data")
    declared = {name: json_to_distribution(text) for name, text in record.get("search_space", [])}
    extras = record.get("reuse", True), declared, record.get("declared_at", 0), record.get("fixed", {})
    return Options(Config.from_record(record), *extras)


def remember(study: optuna.Study, options: Options, stored: Options | None, trial: int) -> Options:
    """Stores what is new as this trial begins."""
    options = replace(options, declared_at=trial) if options.declared_at == math.inf else options
    if (kept := options.storable()) != stored:
        record = {
            "version": FORMAT_VERSION,
            **kept.config.record(),
            "reuse": kept.reuse,
            "search_space": [[name, distribution_to_json(d)] for name, d in kept.declared.items()],
            "declared_at": kept.declared_at,
            "fixed": kept.pins,
        }
        private.set_attribute(study, CONFIG, record)
    return options
