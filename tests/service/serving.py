"""Starts `duelsampler api` as a user would. The benchmark uses this too."""

import contextlib
import os
import subprocess

import httpx

from tests.support import python

MAIN = "from duelsampler.cli import main; main()"


@contextlib.contextmanager
def service(source, *flags, key=None, compile_ahead=False):
    """Yields a client, whose `.process` is killed at the end."""
    environment = {name: value for name, value in os.environ.items() if name != "DUELSAMPLER_KEY"}
    environment |= {"DUELSAMPLER_KEY": key} if key else {}
    command = python(MAIN, "api", source, "--port", 0, *flags, compile_ahead=compile_ahead)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            port = httpx.URL(process.stdout.readline().split()[-1]).port
            with httpx.Client(base_url=f"http://127.0.0.1:{port}/", trust_env=False, timeout=120) as client:
                client.process = process
                yield client
        finally:
            process.kill()


def begin(client):
    return "runs/" + client.post("runs").raise_for_status().json()["run"]


def ask(client, run, **arguments):
    """The address of the duel's answer, and its options."""
    duel = client.post(f"{run}/duels", json=arguments).raise_for_status().json()
    return f"{run}/duels/{duel['id']}/answer", duel["options"]


def play(client, run, count, liking):
    for _ in range(count):
        answer, options = ask(client, run)
        client.put(answer, json={"winner": int(liking(options[1]) > liking(options[0]))}).raise_for_status()


def winners(client, run):
    return [row["winner"] for row in client.get(f"{run}/answers").raise_for_status().json() if row["winner"]]
