"""What the page's tests share, apart from browsers."""

import contextlib
import json
import socket
import ssl
import subprocess
from urllib.parse import urlsplit

import httpx

from tests.support import python

# All of it is plain HTTP, and loading the certificates would take longer than each request.
_OPTIONS = {"timeout": 300, "trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}


def as_text(setting, context=None):
    return json.dumps(setting)


def winner(answer):
    return answer.duel.options[answer.winner]


def failed(answer):
    return [answer.duel.options[index] for index in answer.failed]


def get(url, path="", **options):
    address, _, query = url.partition("?")
    return httpx.get(f"{address}{path}?{query}", **_OPTIONS, **options)


def api(url, action, **body):
    address, _, query = url.partition("?")
    return httpx.post(f"{address}api/{action}?{query}", json={"browser": "b", **body}, **_OPTIONS)


def answer(url, verdict=0, **who):
    view = api(url, "duel", **who).json()
    api(url, "answer", duel=view["duel"], verdict=verdict, **who).raise_for_status()
    return view


def settings(view):
    return [json.loads(option["text"]) for option in view["options"]]


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def killed_afterwards(code, *arguments, **options):
    """Runs a program that serves. Yields its process and its link."""
    with subprocess.Popen(
        python(code, *arguments, compile_ahead=False), stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process, process.stdout.readline().split()[2]
        finally:
            process.kill()
