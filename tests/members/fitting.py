"""Fits one member alone."""

from duelsampler.members.base import Task
from duelsampler.members.effort import THOROUGH
from duelsampler.members.peak.joint import Joint
from duelsampler.members.peak.request import Request
from duelsampler.members.peak.shape import Layout
from duelsampler.model.observations import Observations
from duelsampler.model.ops import NUMPY


def task_of(optimizer, effort=THOROUGH, seen=None):
    engine, log = optimizer.backend.read()
    seen = Observations.of(engine.space, log.answers, log.ratings) if seen is None else seen
    return Task(engine.config.model, engine.space, seen, 0, effort)


def request_for(optimizer, schedule, seed=0):
    task = task_of(optimizer)
    joint = Joint(task.model, Layout.of(task.space, task.seen.team, bool(task.seen.scale.any())))
    return Request(joint, joint.constants(task.space, task.seen), joint.data(task.space, task.seen), schedule, (seed,))


def derive(request, latent):
    return request.joint.derive(NUMPY, request.joint.split(NUMPY, latent), request.constants)
