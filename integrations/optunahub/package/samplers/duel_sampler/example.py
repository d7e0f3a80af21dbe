"""Finds a simulated judge's favourite bass level. An argument names a local registry to load from."""

import sys

import optuna
import optunahub


if len(sys.argv) > 1:
    module = optunahub.load_local_module("samplers/duel_sampler", registry_root=sys.argv[1])
else:
    module = optunahub.load_module("samplers/duel_sampler")

study = optuna.create_study(sampler=module.DuelSampler(seed=0))
duels = module.DuelStudy(study, lambda trial: trial.suggest_float("bass_db", -12, 12))
for _ in range(15):
    duel = duels.ask()
    misses = [abs(option["bass_db"] - 3) for option in duel.options]
    duels.tell(duel, winner=misses.index(min(misses)))
print(duels.recommend())
