"""Fits one member alone."""

from duelsampler.members.base import Task
from duelsampler.members.effort import THOROUGH
from duelsampler.members.peak.joint import Joint
from duelsampler.members.peak.request import Request
from duelsampler.members.peak.shape import PaddedLayout
from duelsampler.model.observations import Observations
from duelsampler.model.ops import NUMPY


def task_of(optimizer, effort=THOROUGH, observations=None):
    engine, log = optimizer.backend.read()
    observations = Observations.of(engine.space, log.answers, log.ratings) if observations is None else observations
    return Task(engine.config.model, engine.space, observations, 0, effort)


def request_for(optimizer, schedule, seed=0):
    task = task_of(optimizer)
    joint = Joint(task.model, PaddedLayout.of(task.space, task.observations.team, bool(task.observations.scale.any())))
    return Request(
        joint,
        joint.constants(task.space, task.observations),
        joint.data(task.space, task.observations),
        schedule,
        (seed,),
    )


def derive(request, latent):
    return request.joint.derive(NUMPY, request.joint.split(NUMPY, latent), request.constants)
