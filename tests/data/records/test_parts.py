import errno

import pytest

from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records import shards, staging
from hlgen_jax.data.records.featurizer import Featurizer
from hlgen_jax.data.records.store import is_records
from tests.tiny import write_articles


@pytest.fixture
def prepare(hlgen, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "CHUNK_CHARACTERS", 6000)
    monkeypatch.setattr(shards, "CHUNKS_PER_SHARD", 4)
    articles = sample_articles(100)
    path = write_articles(tmp_path / "news.jsonl", [*articles, *articles[:9]])
    configs = "--config", "slgen", "--config", "slgen_adg"

    def run_prepare(name, *more):
        return hlgen(
            "prepare", *configs, "--data", path, "--output", tmp_path / name, "--workers", 1, *more
        )

    return run_prepare


@pytest.fixture
def parsed(monkeypatch):
    texts = []

    def record_and_analyse(text, config, original=staging.analyse_text):
        texts.append(text)
        return original(text, config)

    monkeypatch.setattr(staging, "analyse_text", record_and_analyse)
    return texts


def read_contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != ".lock"}


@pytest.mark.parametrize("parts", [("2/3", "0/3", "1/3"), ("scan", "1/2", "1/2", "0/5", "98/99")])
def test_any_parts_give_the_records_of_one_process_and_parse_nothing_twice(
    prepare, parsed, tmp_path, parts
):
    assert prepare("single").status == 0
    once = sorted(parsed)
    parsed.clear()
    for part in parts:
        assert prepare("parts", "--part", part).status == 0
        assert not is_records(tmp_path / "parts")
    assert (len(parsed) == len(once)) == (parts[0] == "2/3") and parsed
    assert prepare("parts").status == prepare("parts", "--part", "0/3").status == 0
    assert sorted(parsed) == once
    assert read_contents(tmp_path / "parts") == read_contents(tmp_path / "single")


def test_a_full_disk_leaves_no_records_and_loses_no_parse(prepare, parsed, tmp_path, monkeypatch):
    def encode_until_disk_full(*arguments, original=Featurizer.encode_tokens):
        if any((tmp_path / "out").glob("*.arrow")):
            raise OSError(errno.ENOSPC, "No space left on device")
        return original(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Featurizer, "encode_tokens", encode_until_disk_full)
        assert "No space" in prepare("out").error_message
    assert not is_records(tmp_path / "out")
    (tmp_path / "out" / ".train-00001.arrow.0123abcd.partial").touch()  # As a kill would leave it.
    parsed.clear()
    assert prepare("out").status == 0 and not parsed
    assert prepare("single").status == 0
    assert read_contents(tmp_path / "out") == read_contents(tmp_path / "single")


def test_other_settings_neither_join_nor_delete_the_parts(prepare, tmp_path):
    assert prepare("out", "--part", "0/2").status == 0
    before = sorted((tmp_path / "out").rglob("*"))
    for part in ((), ("--part", "1/2")):
        assert (
            "parts of other" in prepare("out", *part, "--set", "text.max_tokens=99").error_message
        )
    assert sorted((tmp_path / "out").rglob("*")) == before


@pytest.mark.parametrize("part", ["2/2", "1", "-1/2", "0/0"])
def test_an_invalid_part_is_rejected(prepare, part):
    assert "K from 0" in prepare("out", "--part", part).error_message
