"""The one way to compile a numeric kernel, and the only file that extends Numba's own classes.

A kernel that Python calls is compiled at its first call, and cached on disk. One that a kernel
calls becomes part of its caller, so it needs no wrapper for Python and no cache of its own.
"""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import EnumType
from functools import cached_property
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Division follows IEEE 754, as in NumPy."""
    return cast(Function, _Kernel(function, targetoptions=dict(_OPTIONS)))


def borrowing_kernel(function: Function) -> Function:
    """A `kernel` that creates and returns no array.

    Numba then counts no references, which otherwise costs an atomic operation for every array
    passed to every helper.
    """
    options = _OPTIONS | {"_nrt": False, "forceinline": True}
    return cast(Function, _Kernel(function, targetoptions=options))


def before_compiling(callback: Callable[[], None]) -> AbstractContextManager[object]:
    """Within this, `callback` is called whenever something is not in the cache. It may raise."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            callback()

        def on_end(self, _: object) -> None:
            pass

    return cast(AbstractContextManager[object], event.install_listener("numba:compile", Listener()))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def compile(self, signature: Any) -> Any:
        """Processes take turns, so one compiles a kernel and the others load it."""
        self._cache = _Cache(self.py_func)
        with _locked(self._cache.cache_path):
            return super().compile(signature)

    @property
    def _numba_type_(self) -> Any:
        """What another kernel sees."""
        return types.Dispatcher(self._callee)

    @cached_property
    def _callee(self) -> "_Callee":
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _Callee(self.py_func, targetoptions=options)


class _Callee(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba would compile it anew for each constant that it is passed."""
        constants = (types.IntegerLiteral, types.BooleanLiteral)
        plain = [each.literal_type if isinstance(each, constants) else each for each in arguments]
        return super().get_call_template(plain, keywords)


class _Cache(FunctionCache):  # type: ignore[misc]
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba notices a change only in a kernel's own file, and its cache outlives an upgrade."""
        digest = hashlib.sha256(b"\0".join(_ingredients(self._py_func, set()))).hexdigest()
        return (*super()._index_key(signature, codegen), digest)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked child may have a copy of the descriptor.
        os.close(descriptor)


def _ingredients(function: Any, seen: set[_Kernel]) -> Iterator[bytes]:
    """The function's code, and the constants and kernels that it reaches."""
    names: list[str] = []
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        names += code.co_names
        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        yield code.co_code + repr((code.co_names, constants)).encode()
    yield from _describe(function.__defaults__, seen)
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            if not isinstance(value, ModuleType):
                yield from _describe(value, seen)
            elif value is not np and not any(vars(value) is each for each in scopes):
                scopes.append(vars(value))


def _describe(value: Any, seen: set[_Kernel]) -> Iterator[bytes]:
    if isinstance(value, _Kernel):
        if value not in seen:
            seen.add(value)
            yield repr(value.targetoptions).encode()
            yield from _ingredients(value.py_func, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape)).encode() + value.tobytes()
    elif isinstance(value, tuple):
        for item in (*getattr(value, "_fields", ()), *value):
            yield from _describe(item, seen)
    elif isinstance(value, EnumType):
        yield repr(value.__members__).encode()
    elif isinstance(value, int | float | str | bytes | np.generic | np.dtype):
        yield repr(value).encode()
    else:  # Of other classes and functions, a kernel can tell only a named tuple's fields.
        yield repr(getattr(value, "_fields", None)).encode()
