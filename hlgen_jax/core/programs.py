"""A cache of compiled programs, which lets a server compile outside its request thread."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any


@dataclass(eq=False)
class CompilationRequired(Exception):
    """The call needs the program named by `key`. Call `compile_program`, and then retry."""

    key: Hashable
    compile_program: Callable[[], object]


class ProgramCache:
    """Compiles each program once, under a lock. A cache hit does not take the lock."""

    def __init__(self) -> None:
        self._programs: dict[Hashable, Any] = {}
        self._lock = Lock()
        self.compilation_seconds = 0.0
        # If false, `get_program` raises `CompilationRequired` instead of compiling.
        self.may_compile = True

    def __len__(self) -> int:
        return len(self._programs)

    def get_program(self, key: Hashable, lower: Callable[[], Any]) -> Any:
        """Return the program named by `key`. If it is new, compile the result of `lower()`."""
        if key not in self._programs:
            if not self.may_compile:
                raise CompilationRequired(key, partial(self._compile_program, key, lower))
            self._compile_program(key, lower)
        return self._programs[key]

    def _compile_program(self, key: Hashable, lower: Callable[[], Any]) -> None:
        with self._lock:
            if key not in self._programs:
                start_time = time.perf_counter()
                self._programs[key] = lower().compile()
                self.compilation_seconds += time.perf_counter() - start_time


def call_with_compilation(function: Callable[[], object]) -> None:
    """Call `function`, compiling in this thread each program that it requires."""
    while True:
        try:
            function()
            return
        except CompilationRequired as error:
            error.compile_program()
