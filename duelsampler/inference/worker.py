"""The process in which TensorFlow runs: requests on standard input, draws on standard output."""

from __future__ import annotations

import os
import pickle
import queue
import sys
import threading

from duelsampler.inference.request import Request


def _read(inbox: queue.SimpleQueue[tuple[Request, bool]]) -> None:
    try:
        while True:
            inbox.put(pickle.load(sys.stdin.buffer))
    finally:  # The parent has gone, however it went.
        os._exit(0)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[tuple[Request, bool]] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(inbox,), daemon=True).start()

    from duelsampler.inference.fit import fit

    while True:
        request, awaited = inbox.get()
        if awaited:
            pickle.dump(fit(request), replies)
            replies.flush()
        elif inbox.empty():  # Compiling ahead must not hold up someone who is waiting.
            fit(request)
