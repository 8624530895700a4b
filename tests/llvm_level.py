"""A pytest plugin that enables LLVM optimization only for programs that run for many steps."""

import os

import jax
import pytest

_LONG_RUN_FIXTURES = {"trained", "copier"}
# For a subprocess that compiles programs that no long run has cached.
LEVEL_0_ENVIRONMENT = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "True"}


def _set_llvm_optimization(enabled):
    """Choose LLVM's level 1 or 0, here and in subprocesses, and return the previous choice.

    For SLGen's step, level 1 takes 1.5x as long to compile and runs 4x as fast. The levels may
    round differently, so a test that can compare its losses with a long run's uses level 1 too.
    """
    was_enabled = not jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", not enabled)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(not enabled)
    return was_enabled


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    _set_llvm_optimization(not _LONG_RUN_FIXTURES.isdisjoint(item.fixturenames))


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    """Make a shared fixture's level independent of the test that requests it first."""
    if fixturedef.scope == "function":
        return (yield)
    was_enabled = _set_llvm_optimization(
        not _LONG_RUN_FIXTURES.isdisjoint([fixturedef.argname, *fixturedef.argnames])
    )
    try:
        return (yield)
    finally:
        _set_llvm_optimization(was_enabled)
