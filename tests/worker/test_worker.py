"""Whatever goes wrong with the worker or its cache, the user is told why, and loses nothing."""

import os
import pickle
import shutil
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import duelsampler as ds
from duelsampler.members.effort import QUICK, THOROUGH
from duelsampler.members.peak import member as peak
from duelsampler.worker import process
from duelsampler.worker.cache import Cache, default_folder
from duelsampler.worker.client import CLIENT, Client
from duelsampler.worker.job import FitError
from tests.members.fitting import request_for
from tests.support import attach_random, cone, plain, play, truthful


@pytest.fixture
def client(monkeypatch):
    """A client with a worker of its own, until `monkeypatch.undo()`."""
    monkeypatch.setattr(peak, "CLIENT", own := Client())
    yield own
    own.stop()


def spoil(monkeypatch, folder, module, source):
    """Puts a broken install of `module` first on the path, which the worker inherits."""
    (folder / module).mkdir()
    (folder / module / f"{module}.py").write_text(source)
    monkeypatch.syspath_prepend(folder / module)


def answered(count=40, **settings):
    attach_random(optimizer := plain(**settings), count, truthful)
    return optimizer


@pytest.mark.parametrize(
    ("tensorflow", "cause"),
    [
        ("raise ImportError('no AVX here')", "ImportError: no AVX here"),
        ("import os; print('last words', flush=True); os._exit(7)", "code 7, after: last words"),
        ("import time; time.sleep(600)", "gave no answer in"),
    ],
    ids=["raises", "crashes", "hangs"],
)
def test_a_broken_tensorflow_is_reported(client, monkeypatch, tmp_path, tensorflow, cause):
    spoil(monkeypatch, tmp_path, "tensorflow", tensorflow)
    if "sleep" in tensorflow:
        monkeypatch.setattr(process, "_SECONDS_TO_FIT", 0.5)
    with pytest.raises(FitError, match=cause):
        client.submit(request_for(answered(), QUICK.schedule)).result()
    assert client.worker.process.poll() is not None


def test_a_tensorflow_that_cannot_be_imported_is_reported_once_with_the_cure(client, monkeypatch, tmp_path):
    spoil(monkeypatch, tmp_path, "tensorflow", "raise AttributeError('no _tf_api_names')")  # as under NumPy 2.6
    optimizer = answered()
    with pytest.warns(RuntimeWarning, match="can't be imported.*_tf_api_names.*install duelsampler again") as said:
        play(optimizer, 1)
        first = client.worker
        play(optimizer, 2)
        advice = optimizer.recommend()
    assert len(said) == 1
    assert client.worker is first
    assert "install duelsampler again" in advice.warnings[0]


@pytest.mark.parametrize(
    ("program", "cause"),
    [(None, "sys.executable names no Python"), ("missing", "could not start"), ("silent", "gave no answer in 1 s")],
)
def test_a_worker_that_cannot_start_is_reported(client, monkeypatch, tmp_path, program, cause):
    (tmp_path / "silent").write_text("#!/bin/sh\nexec sleep 600\n")  # as when Python is embedded in another program
    (tmp_path / "silent").chmod(0o700)
    monkeypatch.setattr(sys, "executable", program and str(tmp_path / program))
    monkeypatch.setattr(process, "_SECONDS_TO_GREET", 1)
    with pytest.warns(RuntimeWarning, match=cause):
        assert len(answered().ask().options) == 2


class Unreadable:
    def __reduce__(self):
        return pickle.loads, (b"cno_such_module\nthing\n.",)


def test_the_worker_reports_a_request_that_it_cannot_read(client):
    with pytest.raises(FitError, match="No module named 'no_such_module'"):
        client.submit(replace(request_for(answered(), QUICK.schedule), seed=(Unreadable(),))).result()


@pytest.mark.slow
def test_the_opening_needs_no_worker(client, monkeypatch):
    expected = [duel.options for duel in play(plain(), peak.OPENING + 1, n_options=4)]
    client.stop()
    monkeypatch.setattr(sys, "executable", None)
    assert [duel.options for duel in play(plain(), peak.OPENING + 1, n_options=4)] == expected


@pytest.mark.parametrize("model", ["auto", "cone"])
@pytest.mark.slow
def test_a_failed_fit_has_a_stand_in_that_uses_all_answers_and_is_then_forgotten(client, monkeypatch, model):
    optimizer, control = answered(60, model=model), answered(60, model=model)
    for run in (optimizer, control):
        for corner in np.linspace(0.9, 1, 15):  # The latest answers say nothing of where the peak is.
            run.tell(run.attach([{"x": corner - 0.1, "y": 0.1}, {"x": corner, "y": 0.0}]), winner=0)
    monkeypatch.setattr(sys, "executable", None)
    with pytest.warns(RuntimeWarning, match="The fit failed"):
        advice = optimizer.recommend()
    assert cone(advice.params) > -0.15 and advice.answers == 75
    [warning] = advice.warnings
    assert warning.startswith("The fit failed")

    monkeypatch.undo()
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        advice = optimizer.recommend()
    assert (advice.params, advice.warnings) == (control.recommend().params, control.recommend().warnings)


@pytest.mark.slow
def test_the_cache_changes_no_fit(client, monkeypatch, tmp_path):
    """One worker finds the entry that another wrote, and a third finds it damaged."""
    request = request_for(answered(model="parabola"), QUICK.schedule)
    expected = CLIENT.submit(request).result().latent

    def fit():
        client.stop()
        np.testing.assert_array_equal(client._fit(request).latent, expected)

    with monkeypatch.context() as patch:
        spoil(patch, tmp_path, "tensorflow_probability", "raise ImportError('The cache went unused.')")
        fit()
    (tmp_path / "fits").mkdir(mode=0o700)
    for entry in default_folder().glob("*.zip"):
        (tmp_path / "fits" / entry.name).write_bytes(b"damaged")
    monkeypatch.setenv("DUELSAMPLER_CACHE", str(tmp_path))
    # XLA aborts on a flag that it does not know, as any of ours may be in another release.
    flags = process.xla_flags
    for module in ("process", "client"):
        unknown = lambda scratch: flags(scratch) | {"XLA_FLAGS": flags("")["XLA_FLAGS"] | {"xla_cpu_gone": "true"}}  # noqa: E731
        monkeypatch.setattr(f"duelsampler.worker.{module}.xla_flags", unknown)
    fit()
    [mended] = [entry for entry in (tmp_path / "fits").iterdir() if entry.read_bytes() != b"damaged"]
    assert any(name.endswith(".pb") for name in Cache(tmp_path / "fits").read(mended.stem))  # machine code


@pytest.mark.slow
def test_cached_code_that_computes_something_else_is_not_used(client, monkeypatch, tmp_path):
    request = request_for(answered(model="parabola"), QUICK.schedule)
    CLIENT.submit(request).result()
    shared, own = Cache(default_folder()), Cache(tmp_path / "fits")
    for entry in default_folder().glob("*.zip"):
        own.write(entry.stem, (shared.read(entry.stem) or {}) | {"result": b"another"})
    monkeypatch.setenv("DUELSAMPLER_CACHE", str(tmp_path))
    spoil(monkeypatch, tmp_path, "tensorflow_probability", "raise ImportError('It is traced anew.')")
    with pytest.raises(FitError, match="It is traced anew"):
        client.submit(request).result()


def test_one_compiled_program_serves_every_seed_effort_and_number_of_answers():
    CLIENT.submit(request_for(answered(), QUICK.schedule)).result()
    machine_code = set(Path(CLIENT.worker._scratch).iterdir())  # XLA adds a file whenever it compiles.
    CLIENT.submit(replace(request_for(answered(100), THOROUGH.schedule), seed=(77,))).result()
    assert set(Path(CLIENT.worker._scratch).iterdir()) <= machine_code


SOURCES = [Path(__file__).parent]
FILES = {"graph": bytes(range(256)), "code.pb": b"machine code"}


def test_no_damage_to_an_entry_goes_unseen(tmp_path):
    cache = Cache(tmp_path)
    cache.write(key := cache.key(SOURCES, "a"), FILES)
    assert cache.read(key) == FILES
    whole = (path := tmp_path / f"{key}.zip").read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert cache.read(key) in (None, FILES)
    (tmp_path / f"{cache.key(SOURCES, 'b')}.zip").write_bytes(whole)
    assert cache.read(cache.key(SOURCES, "b")) is None


def test_an_entry_is_stale_once_the_model_or_the_processor_changes(monkeypatch, tmp_path):
    shutil.copytree(model := Path(ds.__file__).with_name("model"), copy := tmp_path / "model")
    keys = [Cache(None).key([model], "a")]
    assert Cache(None).key([copy], "a") == keys[0]
    (copy / "priors.py").write_text("CHANGED = True")
    keys.append(Cache(None).key([copy], "a"))
    monkeypatch.setattr("platform.machine", lambda: "another")
    assert len({*keys, Cache(None).key([copy], "a")}) == 3


def test_a_user_without_a_home_folder_has_no_cache(monkeypatch):
    def unknown(*arguments):
        raise KeyError("no such user")

    for name in ("HOME", "XDG_CACHE_HOME", "DUELSAMPLER_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", unknown)
    assert default_folder() is None


@pytest.mark.slow
def test_the_temporary_folder_may_have_an_apostrophe_and_a_space(client, monkeypatch, tmp_path):
    request = request_for(answered(model="parabola"), QUICK.schedule)
    expected = CLIENT.submit(request).result().latent
    (folder := tmp_path / "o'brien s").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    np.testing.assert_array_equal(client._fit(request).latent, expected)
    assert [path.name for path in tmp_path.iterdir()] == [folder.name]


@pytest.mark.parametrize("fault", ["off", "in a file", "shared", "unwritable"])
def test_a_cache_that_cannot_be_used_is_empty(monkeypatch, tmp_path, fault):
    (tmp_path / "file").touch()
    chosen = {"off": "off", "in a file": tmp_path / "file"}.get(fault, tmp_path)
    monkeypatch.setenv("DUELSAMPLER_CACHE", str(chosen))
    cache = Cache(default_folder())
    key = cache.key(SOURCES, "a")
    if fault == "shared":
        cache.write(key, FILES)
        default_folder().chmod(0o777)
    if fault == "unwritable":  # Permissions would not stop root.
        (default_folder() / f"{key}.zip").mkdir(parents=True)
    cache.write(key, FILES)
    assert cache.read(key) is None


def test_the_cache_drops_what_was_used_least_and_only_its_own_files(tmp_path):
    cache, files = Cache(tmp_path, most_bytes=2500), {"graph": np.random.default_rng(0).bytes(1000)}
    (tmp_path / "notes.txt").write_bytes(bytes(5000))
    first, second, third = (cache.key(SOURCES, part) for part in "abc")
    for age, key in enumerate((first, second)):
        cache.write(key, files)
        os.utime(tmp_path / f"{key}.zip", (age, age))
    cache.read(first)
    cache.write(third, files)
    assert {path.stem for path in tmp_path.iterdir()} == {first, third, "notes"}
