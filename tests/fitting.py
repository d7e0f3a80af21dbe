"""Fits the peak family alone, at any effort."""

from duelsampler.inference.request import Request
from duelsampler.model.base import Layout
from duelsampler.model.joint import Joint
from duelsampler.model.ops import NUMPY
from duelsampler.model.pairs import Pairs


def request_for(optimizer, effort, seed=0):
    space, model = optimizer.backend.engine.space, optimizer.backend.engine.config.model
    joint, pairs = Joint(model, Layout.of(space, 1)), Pairs.of(space, optimizer.history)
    return Request(joint, joint.constants(space, pairs), joint.data(space, pairs), effort, (seed,))


def derive(request, latent):
    return request.joint.derive(NUMPY, request.joint.split(NUMPY, latent), request.constants)
