import contextlib
import os
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from duelsampler.web.server import Server
from tests.web.browsers import Tab, eventually, launch, program
from tests.web.serving import as_text, running


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(scope="package")
def desktop():
    """The environment of a computer with a virtual screen, and a loudspeaker that can be recorded."""
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        environment |= {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), "PULSE_SERVER": f"unix:{home}/sound"}
        modules = ["-Lmodule-null-sink norewinds=1", f"-Lmodule-native-protocol-unix socket={home}/sound"]
        manners = ["--exit-idle-time=-1", "--high-priority=no", "--realtime=no"]
        stack.enter_context(running([program("pulseaudio"), "-n", *manners, *modules], env=environment))
        screen = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x1000x24"]
        number = stack.enter_context(running(screen, stdout=subprocess.PIPE, text=True)).stdout.readline()
        eventually((home / "sound").exists)
        yield environment | {"DISPLAY": f":{number.strip()}", "WEBKIT_DISABLE_COMPOSITING_MODE": "1"}


@pytest.fixture(scope="package")
def drivers(desktop):
    """engine -> its browser, started on first use."""
    started = {}
    yield lambda engine: started.get(engine) or started.setdefault(engine, launch(engine, desktop))
    for driver in started.values():
        driver.quit()


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def engine(request):
    return request.param


@pytest.fixture
def visit(engine, drivers):
    """Opens a link in a window of its own, since a browser slows a tab that is out of sight."""
    driver, tabs = drivers(engine), []
    home = driver.current_window_handle

    def open_tab(url, size=(1280, 800)):
        driver.switch_to.new_window("window")
        tabs.append(tab := Tab(driver, driver.current_window_handle))
        tab.resize(*size)
        driver.get(url)
        return tab

    yield open_tab
    for tab in tabs:
        tab.driver.close()
    driver.switch_to.window(home)
    if engine == "chromium":
        assert [entry for entry in driver.get_log("browser") if "Uncaught" in entry["message"]] == []


@pytest.fixture
def start():
    """Serves in the background. Returns the links. `start.stop()` ends every server, as Ctrl-C would."""
    servers = []

    def start_server(duels, render=as_text, host="127.0.0.1", port=0, **options):
        server = Server(duels, render, host, port, **options)
        servers.append((server, thread := threading.Thread(target=server.run, daemon=True)))
        thread.start()
        return server.links

    def stop():
        for server, thread in servers:
            server.stop_in(0)
            thread.join(30)
            assert not thread.is_alive()

    start_server.stop = stop
    yield start_server
    stop()
