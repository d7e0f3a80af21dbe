import itertools
import logging
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import uuid
from pathlib import Path

import optuna
import pymysql
import pytest

from duelsampler.worker.client import CLIENT
from tests.support import BACK_ENDS, ROOT, STORAGES, open_storage, postgres_server
from tests.web.browsers import Tab, launch

# Many tests start a process of their own. This spares each one most of the compiling.
os.environ.setdefault("DUELSAMPLER_CACHE", f"{tempfile.gettempdir()}/duelsampler-tests")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["PYTHONPATH"] = str(ROOT)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
optuna.logging.set_verbosity(logging.WARNING)
# A background job ignores Ctrl-C, and the servers that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def compile_only_when_needed(monkeypatch, request):
    """Few runs get far enough to need TensorFlow, and compiling ahead for each space would take minutes."""
    if request.path.name not in ("test_worker.py", "test_process.py"):
        monkeypatch.setattr(CLIENT, "prepare", lambda request: None)


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as new_database:
        yield new_database


@pytest.fixture(scope="session")
def mariadb():
    """Starts a server that listens on a Unix socket only. Yields a function that makes a database."""
    server = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    assert server, "MariaDB is not installed: `make test` installs it."
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/socket"
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        options += ["--user=root"] if os.geteuid() == 0 else []
        install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-name-resolve"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        options += [f"--socket={socket}", "--skip-networking", "--innodb-flush-log-at-trx-commit=0"]

        def new_database():
            name = f"test_{uuid.uuid4().hex}"
            with pymysql.connect(unix_socket=socket, user="root") as connection:
                connection.query(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
            return f"mysql+pymysql://root@/{name}?unix_socket={socket}"

        with subprocess.Popen([server, *options], stderr=subprocess.PIPE, text=True) as process:
            try:
                said = list(itertools.takewhile(lambda line: "ready for connections" not in line, process.stderr))
                assert os.path.exists(socket), "".join(said)
                threading.Thread(target=process.stderr.read, daemon=True).start()  # A full pipe would stall it.
                yield new_database
            finally:
                process.kill()


@pytest.fixture
def location(request, tmp_path):
    """kind of storage -> where a new one is, as a string that another process can open."""

    def locate(kind):
        if kind in ("postgres", "mariadb"):
            return request.getfixturevalue(kind)()
        path = tmp_path / uuid.uuid4().hex
        return {"memory": None, "sqlite": f"sqlite:///{path}.db", "journal": f"{path}.journal"}[kind]

    return locate


@pytest.fixture(
    params=[
        "plain",
        *(pytest.param(s, marks=[pytest.mark.slow] * (s in ("memory", "journal"))) for s in STORAGES),
        "ax",
    ]
)
def make(request, location):
    """Builds the same run on each back end, and on each of Optuna's storages."""
    if request.param in STORAGES:
        return lambda *a, **kw: BACK_ENDS["optuna"](*a, storage=open_storage(location(request.param)), **kw)
    return BACK_ENDS[request.param]


@pytest.fixture(params=list(BACK_ENDS))
def make_in_memory(request):
    return BACK_ENDS[request.param]


@pytest.fixture(scope="session")
def chromium():
    with launch("chromium", dict(os.environ)) as driver:
        yield driver


@pytest.fixture
def new_page(chromium):
    """Opens an address, or a file. A file must do without the network."""

    def open_page(place):
        is_file = isinstance(place, Path)
        chromium.set_network_conditions(offline=is_file, latency=0, throughput=-1)
        (tab := Tab(chromium, chromium.current_window_handle)).resize(1280, 720)
        chromium.get(place.absolute().as_uri() if is_file else place)
        return tab

    yield open_page
    chromium.get("about:blank")
    assert [entry for entry in chromium.get_log("browser") if "Uncaught" in entry["message"]] == []
