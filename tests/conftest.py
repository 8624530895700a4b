import gc
import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from jaxtyping import install_import_hook

# Before the package is imported: shapes are checked, and the user's caches are left alone.
# pytest-xdist's workers inherit the directory, and so share compiled programs and trained runs.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="hlgen-tests-")
    os.environ["HLGEN_CACHE_DIR"] = _cache.name
_SHARED = Path(os.environ["HLGEN_CACHE_DIR"])
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "1"
# Tiny models spend their time compiling. XLA's passes all run, and LLVM's mostly do not: see
# tests/llvm_level.py. The timeout is the flag that `train` would add, which would change the
# compilation cache's key in the middle of the session.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
    " --xla_cpu_parallel_codegen_split_count=1"
    " --xla_cpu_collective_call_terminate_timeout_seconds=100000000"
)
# Tracing is mostly allocation, and lowering would otherwise walk pytest's deep stack for each op.
gc.set_threshold(200_000)
os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"
# Configs validate their own fields and raise `UserError`, so they are imported without the hook.
import_module("hlgen_jax.config.registry").list_families()
# `HeadlineGenerator` validates its arguments too, so only decoding's array code is checked.
_ARRAY_MODULES = "beam", "distribution", "inspection", "sampling", "scoring", "search"
install_import_hook(
    [
        *(f"hlgen_jax.{package}" for package in ("layers", "ops", "models")),
        *(f"hlgen_jax.decoding.{module}" for module in _ARRAY_MODULES),
    ],
    "beartype.beartype",
)
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

from hlgen_jax import HeadlineGenerator, UserError  # noqa: E402
from hlgen_jax.__main__ import main  # noqa: E402
from hlgen_jax.config import TextConfig  # noqa: E402
from hlgen_jax.data.readers.sample import sample_articles  # noqa: E402
from hlgen_jax.data.text.amr.parsers import load_parser  # noqa: E402
from tests.tiny import (  # noqa: E402
    COPIER_SETTINGS,
    TRAINED_SETTINGS,
    TWO_PHASE_SETTINGS,
    get_train_arguments,
    write_articles,
)


def pytest_configure(config):
    # A hook in this file would not be called for session-scoped fixtures.
    config.pluginmanager.import_plugin("tests.llvm_level")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def error_message(self):
        """The last line of standard error, which must report a `UserError`."""
        assert self.status == 2, self.err
        assert "Traceback" not in self.err
        assert self.err.splitlines()[-1].startswith("Error: ")
        return self.err.splitlines()[-1]


def _run_main(arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.fixture
def hlgen(capfd):
    def run(*arguments):
        capfd.readouterr()
        return Outcome(_run_main(arguments), *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Ten steps of 16 to an epoch, and 34 validation articles."""
    directory, articles = tmp_path_factory.mktemp("corpus"), sample_articles(214, seed=1)
    for name, part in {
        "train": articles[:160],
        "valid": articles[160:194],
        "test": articles[194:],
    }.items():
        write_articles(directory / f"{name}.jsonl", part)
    return directory


def _train_once(corpus, config, settings):
    directory = _SHARED / config / "run"
    with FileLock(_SHARED / f"{config}.lock"):
        if not (directory / "summary.json").exists():
            assert _run_main(get_train_arguments(corpus, directory, *settings, config=config)) == 0
    return directory


@pytest.fixture(scope="session")
def trained(corpus):
    """A finished run of 400 steps. Tests must not change it."""
    return _train_once(corpus, "slgen", TRAINED_SETTINGS)


@pytest.fixture(scope="session")
def two_phases(corpus):
    """A finished run of ABS+AMR, with `TWO_PHASE_SETTINGS`. Tests must not change it."""
    return _train_once(corpus, "abs_amr", TWO_PHASE_SETTINGS)


@pytest.fixture(scope="session")
def large_corpus(corpus, tmp_path_factory):
    """`corpus` with ten times its training articles."""
    directory = shutil.copytree(corpus, tmp_path_factory.mktemp("large") / "corpus")
    articles = sample_articles(160, seed=1) + sample_articles(1440, seed=3)
    return write_articles(directory / "train.jsonl", articles).parent


@pytest.fixture(scope="session")
def copier(large_corpus):
    """A finished run of `slgen_copy`. Tests must not change it."""
    return _train_once(large_corpus, "slgen_copy", COPIER_SETTINGS)


@pytest.fixture(scope="session")
def rules_parser():
    try:
        return load_parser(TextConfig(amr_parser="rules"))
    except UserError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def generator(trained):
    return HeadlineGenerator.load(trained)
