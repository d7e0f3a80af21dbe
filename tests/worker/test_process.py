"""TensorFlow stays out of the user's way."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from duelsampler.members.peak.member import OPENING
from duelsampler.worker.client import CLIENT
from tests.support import attach_random, plain, play, python, run, truthful


@pytest.mark.slow
def test_another_process_asks_the_same_duels_silently_and_survives_a_fork():
    code = """
        import os, random, sys
        import numpy as np
        from tests.support import plain, play

        random.seed(1), np.random.seed(1)
        environment, optimizer, count = dict(os.environ), plain(), int(sys.argv[1])
        play(optimizer, 1)
        if os.fork() == 0:  # while the worker is loading
            print([duel.options for duel in play(optimizer, count)], flush=True)
            sys.exit()
        asked = play(optimizer, count)
        assert os.wait()[1] == 0
        print([duel.options for duel in asked])
        assert "tensorflow" not in sys.modules and os.environ == environment
        assert (random.random(), np.random.rand()) == (random.Random(1).random(), np.random.RandomState(1).rand())
        """
    play(plain(seed=1), OPENING + 2)  # So here the worker is ready from the first duel on, and there it is not.
    optimizer = plain()
    play(optimizer, 1)
    result = run(python(code, OPENING + 3))
    assert result.stdout.splitlines() == [str([duel.options for duel in play(optimizer, OPENING + 3)])] * 2
    assert result.stderr == ""


def test_the_worker_ends_with_a_killed_script():
    code = """
        import os
        from duelsampler.worker.client import CLIENT
        from tests.support import plain
        plain().ask()
        while not CLIENT.worker: pass
        print(CLIENT.worker.process.pid, flush=True)
        os.kill(os.getpid(), 9)
        """
    status = Path(f"/proc/{int(subprocess.run(python(code), capture_output=True).stdout)}/stat")
    for _ in range(600):
        if not status.exists() or status.read_text().split()[2] == "Z":
            return
        time.sleep(0.1)
    raise AssertionError("The worker outlived its parent.")


def test_a_script_may_exit_while_tensorflow_loads():
    assert run(python("import duelsampler as ds; ds.Optimizer({'x': ds.Float(0, 1)}).ask()")).stderr == ""


@pytest.mark.slow
def test_a_killed_worker_is_replaced():
    optimizer = plain(seed=123)
    play(optimizer, OPENING + 2)
    os.kill(killed := CLIENT.worker.process.pid, signal.SIGKILL)
    play(optimizer, 1)
    assert CLIENT.worker.process.pid != killed


@pytest.mark.slow
def test_an_interrupt_reaches_the_caller_and_spares_the_worker():
    """A notebook interrupts its kernel's process group, and some tools each of the kernel's children too."""
    code = """
        import os, signal, sys, threading
        from duelsampler.worker import client
        from tests.support import attach_random, plain, truthful

        attach_random(optimizer := plain(), int(sys.argv[1]), truthful)

        def interrupt():
            while not (client.CLIENT.worker and client.CLIENT.worker._greeted): pass
            os.kill(client.CLIENT.worker.process.pid, signal.SIGINT)
            os.killpg(0, signal.SIGINT)

        threading.Thread(target=interrupt).start()
        try:
            optimizer.ask()
        except KeyboardInterrupt:
            first = client.CLIENT.worker
        print(optimizer.ask().options)
        assert client.CLIENT.worker is first and not first.stopped
        """
    result = run(python(code, OPENING + 1), start_new_session=True)
    attach_random(optimizer := plain(), OPENING + 1, truthful)
    assert (result.stdout.strip(), result.stderr) == (str(optimizer.ask().options), "")


def test_a_missing_extra_says_what_to_install():
    code = """
        import importlib, sys
        sys.modules.update(dict.fromkeys(["ax", "uvicorn", "matplotlib"]))
        for name in ("integrations.ax", "web", "plot"):
            try:
                importlib.import_module("duelsampler." + name)
            except ImportError as error:
                print(error)
        """
    assert [line.split()[-1] for line in run(python(code)).stdout.splitlines()] == [
        f"'.[{extra}]'" for extra in ("ax", "web", "plot")
    ]
