import logging
import shutil
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

from hlgen_jax.config import load_config
from hlgen_jax.data.records import fingerprints, staging
from hlgen_jax.data.records.fingerprints import get_library_version, hash_code, list_source_files
from hlgen_jax.data.records.origin import RecordsOrigin
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.records.recovery import load_run_records
from tests.tiny import make_article, write_articles

CONFIG = load_config("slgen")


@pytest.fixture
def raw_data(tmp_path, monkeypatch):
    monkeypatch.setenv("HLGEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(logging.getLogger("hlgen_jax"), "propagate", True)
    return write_articles(tmp_path / "news.jsonl", map(make_article, range(20)))


@pytest.fixture
def upgrade(monkeypatch):
    """Switch to a version whose cleaning changes every text."""

    def clean(article):
        return replace(article, text=f"Cleaned {article.text}")

    def apply():
        monkeypatch.setattr(staging, "remove_headline", clean)
        monkeypatch.setattr(fingerprints, "hash_code", lambda: "upgraded")

    return apply


def is_upgraded(records):
    return next(records.open_split("train").iterate_texts()).startswith("Cleaned")


def test_the_code_hash_covers_all_that_preparing_imports():
    graph = grimp.build_graph("hlgen_jax", include_external_packages=True, cache_dir=None)
    for module in graph.find_modules_that_directly_import("jax"):
        graph.remove_module(module)  # A family's config imports these only to build a model.
    modules = graph.find_upstream_modules("hlgen_jax.data.records.preparation")
    paths = {Path(find_spec(name).origin) for name in modules if name.startswith("hlgen_jax.")}
    assert fingerprints.PACKAGE_DIRECTORY / "models/t5/vocabulary.py" in paths
    assert paths <= set(list_source_files(fingerprints.PACKAGE_DIRECTORY))
    libraries = {
        library
        for module in graph.find_descendants("hlgen_jax.data")
        for library in graph.find_modules_directly_imported_by(module) - sys.stdlib_module_names
        if not library.startswith("hlgen_jax") and find_spec(library)
    }
    assert libraries and not [name for name in libraries if not get_library_version(name)]


def test_the_code_hash_follows_the_source_and_the_libraries(tmp_path, monkeypatch):
    (tmp_path / "data/text/__pycache__").mkdir(parents=True)
    compute_hash, source = hash_code.__wrapped__, tmp_path / "data/text/cleaning.py"
    source.write_text("def clean(text):\n    from ftfy import fix_text\n")
    first = compute_hash(tmp_path)
    (tmp_path / "data/text/__pycache__/cleaning.pyc").write_bytes(b"compiled")
    assert compute_hash(tmp_path) == first
    source.write_text(source.read_text() + "    return fix_text(text)\n")
    second = compute_hash(tmp_path)
    monkeypatch.setattr(fingerprints, "get_library_version", {"ftfy": "99.0"}.get)
    assert len({first, second, compute_hash(tmp_path)}) == 3


def test_after_an_upgrade_only_an_old_run_gets_the_old_records(raw_data, upgrade, caplog):
    old = load_records(raw_data, CONFIG)
    origin = RecordsOrigin(old.manifest.fingerprint, old.held_out, old.vocabularies, {})
    upgrade()
    assert load_run_records(raw_data, CONFIG, origin).directory == old.directory
    assert not is_upgraded(old) and "Rebuilding" not in caplog.text

    shutil.rmtree(old.directory)
    rebuilt = load_run_records(raw_data, CONFIG, origin)
    assert is_upgraded(rebuilt) and "Rebuilding" in caplog.text
    assert "hold out other articles" in caplog.text
    assert rebuilt.vocabularies["source"].tokens == old.vocabularies["source"].tokens

    fresh = load_records(raw_data, CONFIG)
    assert is_upgraded(fresh) and "Cleaned" in fresh.vocabularies["source"].tokens


def test_prepare_keeps_outdated_records_only_if_asked(hlgen, raw_data, upgrade, tmp_path):
    arguments = "prepare", "--config", "slgen", "--data", raw_data, "--output", tmp_path / "records"
    assert hlgen(*arguments, "--workers", 1).status == 0
    upgrade()
    assert "another version" in hlgen(*arguments).error_message
    assert hlgen(*arguments, "--keep-outdated").status == 0
    write_articles(raw_data, map(make_article, range(21)))
    assert "something else" in hlgen(*arguments, "--keep-outdated").error_message
