"""The compiled fit for one layout: from the cache or newly traced, and run on a request's arrays."""

from __future__ import annotations

import contextlib
import hashlib
import io
import math
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import tensorflow as tf

from duelsampler.members.effort import Schedule
from duelsampler.members.peak.joint import CHUNK
from duelsampler.members.peak.request import CHAINS, SPARE_NOISE, Fit, Request
from duelsampler.model.ops import Tensors
from duelsampler.space.parameters import Array
from duelsampler.worker.cache import Cache
from duelsampler.worker.job import FitError, importing_tensorflow

_GRAPH, _CONSTANTS, _RESULT = "graph", "constants", "result"  # an entry's files, beside the machine code
_SOURCES = Path(__file__).parent, Path(__file__).parents[2] / "model"  # all that is traced
_TRACING = threading.Lock()  # Two threads that import TFP at once could each see half of it.


def _padded_data(request: Request, capacity: int) -> Tensors:
    data = {}
    for name, values in request.data.items():
        padded = np.zeros((capacity, *values.shape[1:]), np.float32)
        padded[: len(values)] = values
        data[f"data_{name}"] = padded.reshape(capacity // CHUNK, CHUNK, *values.shape[1:])
    return data


def _round_inputs(request: Request, rng: np.random.Generator) -> Tensors:
    """All that the graph takes, but for the data."""
    start = request.joint.starts(rng, CHAINS, request.constants, request.data).T
    chunks = math.ceil(request.rows / CHUNK)
    return {f"constant_{name}": np.asarray(values, np.float32) for name, values in request.constants.items()} | {
        "start": start,
        "counts": np.array([chunks, *request.schedule[:4]], np.int32),
        "step": np.float32(request.schedule.step_size),
        "seed": rng.integers(2**30, size=2, dtype=np.int32),
        "pool": rng.standard_normal(SPARE_NOISE + start.size, np.float32),
    }


def _probe(example: Request, capacity: int) -> Tensors:
    """The inputs of a very short fit to made-up rows. They depend only on the example's joint and constants."""
    rng = np.random.default_rng(0)
    data = {name: np.zeros((CHUNK, *values.shape[1:])) for name, values in example.data.items()}
    varied = {name: rng.integers(2, size=data[name].shape) for name in data if name.startswith(("input_", "weight"))}
    made_up = replace(example, data=data | varied, schedule=Schedule(2, 1, 2, 1, 0.1, 1))
    return _padded_data(made_up, capacity) | _round_inputs(made_up, rng)


class CompiledFit:
    """Fits any request with the example's `joint` and at most `capacity` rows.

    XLA keeps machine code in `scratch`, and takes it from there unchecked. So the code is cached together with its
    graph, and is put back only for the moment in which XLA looks for it. It must then give what it first gave.
    """

    def __init__(self, example: Request, capacity: int, cache: Cache, scratch: Path) -> None:
        self._capacity = capacity
        inputs = _probe(example, capacity)
        shapes = {name: values.shape for name, values in inputs.items()}
        key = cache.key(_SOURCES, example.joint, shapes, tf.__version__)
        if entry := cache.read(key):
            with contextlib.suppress(Exception):  # Whatever the entry's fault, tracing anew mends it.
                constants = dict(np.load(io.BytesIO(entry.pop(_CONSTANTS))))
                expected = entry.pop(_RESULT)
                # TensorFlow 2.19 loads its own machine code without complaint, and then computes nonsense.
                if (
                    self._load(entry, _probe(replace(example, constants=constants), capacity), key, scratch)[0]
                    == expected
                ):
                    return
        with _TRACING:
            with importing_tensorflow():
                from duelsampler.members.peak.graph import trace

            graph = trace(example.joint, inputs, key)
        result, code = self._load({_GRAPH: graph}, inputs, key, scratch)
        np.savez(packed := io.BytesIO(), **example.constants)
        cache.write(key, {_GRAPH: graph, _CONSTANTS: packed.getvalue(), _RESULT: result} | code)

    def _load(
        self, entry: dict[str, bytes], inputs: Tensors, key: str, scratch: Path
    ) -> tuple[bytes, dict[str, bytes]]:
        """Returns a digest of the draws that `inputs` give, and the files of machine code."""
        with tf.Graph().as_default() as graph:
            tf.graph_util.import_graph_def(tf.compat.v1.GraphDef.FromString(entry[_GRAPH]), name="")
        config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)  # in the caller's thread
        config.graph_options.rewrite_options.disable_meta_optimizer = True  # XLA does the optimising.
        self._session = tf.compat.v1.Session(graph=graph, config=config)
        code = {}
        try:
            for name in entry.keys() - {_GRAPH}:
                (scratch / name).write_bytes(entry[name])
            draws = self._run(inputs)
        finally:
            for path in scratch.glob("*.pb"):
                with contextlib.suppress(OSError):  # It may be another thread's, and gone.
                    if key.encode() in (content := path.read_bytes()):
                        code[path.name] = content
                        path.unlink()
        return hashlib.blake2b(draws.tobytes()).digest(), code

    def _run(self, inputs: Tensors) -> Array:
        return np.asarray(self._session.run("draws:0", {f"{name}:0": values for name, values in inputs.items()}))

    def fit(self, request: Request) -> Fit:
        rng, data = np.random.default_rng(request.seed), _padded_data(request, self._capacity)
        rounds = [self._run(data | _round_inputs(request, rng)) for _ in range(request.schedule.rounds)]
        draws = np.concatenate(rounds, axis=1)[: request.schedule.draws_per_chain]
        alive = (np.isfinite(draws).all(axis=2) & (draws[..., 0] > -1e29)).all(axis=0)
        if alive.sum() < 2:
            raise FitError("it diverged")
        return Fit(np.moveaxis(draws[:, alive, 1:], 2, 0), draws[:, alive, 0])
