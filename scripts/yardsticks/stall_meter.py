"""Spins in Python, called back from C, and on SIGTERM prints the gaps that it saw in its own clock."""

import ctypes
import json
import os
import signal
import time

gaps: list[float] = []


def finish(*_: object) -> None:
    print(json.dumps(gaps), flush=True)
    os._exit(0)


def spin(depth: int) -> int:
    if depth > 0:
        return spin(depth - 1)
    print("ready", flush=True)
    last = time.perf_counter()
    while True:
        now = time.perf_counter()
        if now - last > 10e-6:
            gaps.append(now - last)
        last = now


signal.signal(signal.SIGTERM, finish)
compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: spin(20))
ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)
