"""Busy programs. On SIGTERM each prints the shares that it has measured."""

import ctypes
import json
import os
import signal
import sys
import threading
import time

bridge = ctypes.CDLL(os.path.abspath("libbridge.so"))
spent = {}


def finish(*_):
    print(json.dumps({name: seconds / sum(spent.values()) for name, seconds in spent.items()}), flush=True)
    os._exit(0)


def add(a, b):
    return a + b


def compute():
    total = 0
    for i in range(300):
        total = add(total, i)


def in_c():
    bridge.spin(3000)


def called_back():
    bridge.call_back(callback)


def nap():
    time.sleep(0.00002)


callback = ctypes.CFUNCTYPE(None)(compute)


def shares():
    steps = [compute, in_c, called_back, nap]
    spent.update({step.__name__: 0 for step in steps})
    while True:
        for step in steps:
            start = time.perf_counter()
            for _ in range(1 if step is nap else 10):
                step()
            spent[step.__name__] += time.perf_counter() - start


def reuse():
    """Each function is freed before the next is made. Its name tells its file and its line."""
    while True:
        for line in range(10, 50):
            space = {}
            exec(compile("def f%d():" % line + "\n" * (line - 1) + " sum(range(3000))", "m%d" % line, "exec"), space)
            space.pop("f%d" % line)()


def count():
    while True:
        for _ in range(1000): pass  # @count


def contend():
    for _ in range(3):
        threading.Thread(target=count, daemon=True).start()
    time.sleep(1000)


def alone():
    threading.Thread(target=time.sleep, args=[1000], daemon=True).start()
    count()


signal.signal(signal.SIGTERM, finish)
print("ready", flush=True)
globals()[sys.argv[1]]()
