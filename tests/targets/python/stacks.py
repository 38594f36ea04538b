"""Comes to rest in many kinds of stack, and prints what `traceback` says of each."""

import asyncio
import contextlib
import ctypes
import json
import os
import sys
import threading
import time
import traceback

bridge = ctypes.CDLL(os.path.abspath("libbridge.so"))
Callback = ctypes.CFUNCTYPE(None)
stacks = {}


def note(name):
    frames = traceback.walk_stack(sys._getframe(1))
    stacks[name] = {"tid": threading.get_native_id(),
                    "frames": [[getattr(f.f_code, "co_qualname", f.f_code.co_name), f.f_code.co_filename, line]
                               for f, line in frames]}


class Chain:
    def inner(self):
        note("chain") or bridge.rest()

    def outer(self, count, ratio, text, data, flag, *rest, nothing=None):
        bridge.call_back(Callback(self.inner))


def through_generators():
    def leaf():
        yield note("generators") or time.sleep(1000)

    def middle():
        yield from leaf()

    return sorted([1], key=lambda _: [x for x in
                                      middle()])


def through_throw():
    def leaf():
        try:
            yield
        except KeyError:
            bridge.call_back(Callback(lambda: note("throw") or bridge.rest()))

    def middle():
        yield from leaf()

    generator = middle()
    next(generator)
    generator.throw(KeyError())


async def awaited():
    note("coroutines") or time.sleep(1000)


async def awaiting():
    await awaited()


class Größe:
    def __init__(self):
        self.計算_𠮷()

    def 計算_𠮷(self):
        note("größe") or time.sleep(1000)


@contextlib.contextmanager
def managed():
    yield
    note("manager") or time.sleep(1000)


def through_manager():
    with managed():
        pass


def recurse(depth):
    return recurse(depth - 1) if depth else note("deep") or time.sleep(1000)


def after_many_lines():
    exec(compile("\n" * 5000 + "x = 1\n" * 300 + "note('long') or time.sleep(1000)", "<generated>", "exec"), globals())


def main():
    jobs = {"chain": lambda: Chain().outer(-2**40, 2.0, "naïve", b"ab", True, 1, 2), "generators": through_generators,
            "throw": through_throw, "coroutines": lambda: asyncio.run(awaiting()), "größe": Größe,
            "manager": through_manager, "deep": lambda: recurse(900), "long": after_many_lines}
    for name, job in jobs.items():
        threading.Thread(target=job, name=name + " of Python's", daemon=True).start()
    foreign = Callback(lambda: note("foreign") or bridge.rest())
    bridge.call_from_new_thread(foreign)
    while len(stacks) <= len(jobs):
        time.sleep(0.01)
    note("main") or print(json.dumps(stacks), "ready", sep="\n", flush=True) or time.sleep(1000)


main()
