"""These fail first if a release of Numba changes the parts that `kernels.py` extends."""

import fcntl
import os
from enum import IntEnum

import numpy as np
import pytest
from numba.core import event

from collective_ai.runtime.kernels import before_compiling, borrowing_kernel, kernel

SCALE, TABLE = 2, np.array([10])


class Code(IntEnum):
    ON = 100


def scaled(number):
    return SCALE * number + TABLE[0] + Code.ON.value


def negated(number):
    return -number


callee = borrowing_kernel(scaled)


def total():
    return callee(1) + callee(2)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))


def start(monkeypatch, function=scaled):
    """The result of `total`, and what was compiled for it, as in a new process."""
    monkeypatch.setitem(globals(), "callee", borrowing_kernel(function))
    with event.install_recorder("numba:compile") as recorder:
        result = kernel(total)()
    begun = [each.data["dispatcher"].__name__ for _, each in recorder.buffer if each.is_start]
    return result, begun


def test_a_callee_is_compiled_once_for_all_constants_and_cached_in_its_caller(
    monkeypatch, tmp_path
):
    assert start(monkeypatch) == (226, ["total", "scaled"])
    assert len(list(tmp_path.rglob("*.nbc"))) == 1
    assert start(monkeypatch) == (226, [])


def test_the_cache_notices_a_change_outside_the_kernels_file(monkeypatch):
    assert start(monkeypatch)[0] == 226
    for name, value, expected in [
        ("SCALE", 3, 229),
        ("TABLE", np.array([20]), 249),
        ("Code", IntEnum("Code", {"ON": 200}), 449),
    ]:
        monkeypatch.setitem(globals(), name, value)
        assert start(monkeypatch)[0] == expected
    assert start(monkeypatch, negated)[0] == -3


def test_other_processes_wait_while_a_kernel_is_compiled(tmp_path):
    def is_locked():
        descriptor = os.open(next(tmp_path.iterdir()), os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    during = []
    with before_compiling(lambda: during.append(is_locked())):
        kernel(negated)(1)
    assert (during[0], is_locked()) == (True, False)
