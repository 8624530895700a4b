import json
import logging
from dataclasses import replace
from pathlib import Path

import pytest

from hlgen_jax import UserError
from hlgen_jax.config import load_config
from hlgen_jax.data.readers.splits import open_corpus
from hlgen_jax.data.records import shards, staging
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.records.store import Records
from tests.texts import make_text
from tests.tiny import make_article, prepare_corpus, write_articles

CONFIG = load_config("slgen")


def prepare_splits(directory, config=CONFIG, **splits):
    (directory / "raw").mkdir(parents=True)
    for name, articles in splits.items():
        write_articles(directory / "raw" / f"{name}.jsonl", articles)
    return prepare_corpus(open_corpus(directory / "raw"), config, directory / "records")


def list_ids(records, split):
    return [article.id for article in records.open_split(split).iterate_articles()]


def test_each_drop_is_counted_by_reason(tmp_path):
    bad = [
        replace(make_article(100), text=" "),
        make_article(101, ""),
        make_article(102, "Two words"),
        make_article(103, "word " * 16),
        make_article(104, words=19),
        make_article(105, words=2001),
        make_article(0),
        *(make_article(200 + n, "Corrections") for n in range(200)),
        *(make_article(500 + n, "For the record") for n in range(51)),
    ]
    records = prepare_splits(
        tmp_path, train=[*map(make_article, range(20)), *bad], valid=[make_article(50)]
    )
    assert list_ids(records, "train") == [str(n) for n in range(20)]
    assert records.manifest.report["dropped"]["train"] == {
        "no text": 1,
        "no headline": 1,
        "headline too short": 1,
        "headline too long": 1,
        "text too short": 1,
        "text too long": 1,
        "duplicate": 1,
        "headline of many articles": 251,
    }


def test_held_out_articles_are_not_trained_on_and_leak_no_headline(tmp_path):
    long = make_article(1, words=80)
    rewritten = replace(long, text=long.text.upper() + " It was updated.", id="update")
    titled = replace(make_article(3), text="News Item 3\n" + make_article(3).text)
    train = [rewritten, make_article(2), make_article(3), make_article(4)]
    records = prepare_splits(tmp_path, train=train, valid=[make_article(2)], test=[long, titled])
    assert [list_ids(records, split) for split in ("train", "valid", "test")] == [
        ["4"],
        ["2"],
        ["1", "3"],
    ]
    assert [article.text for article in records.open_split("test").iterate_articles()] == [
        long.text,
        make_article(3).text,
    ]
    assert records.manifest.report["dropped"]["train"] == {"also held out": 3}
    assert records.manifest.report["changed"] == {"headline removed from the text": 1}
    assert "Report1" not in records.vocabularies["source"].tokens


def test_a_near_duplicate_is_dropped_but_common_boilerplate_is_not(tmp_path):
    notice = "This text is licensed to subscribers only. " * 8
    train = [replace(make_article(n), text=notice + make_text(n, 40)) for n in range(10)]
    test = [train[0], make_article(20, words=60)]
    train.append(replace(test[1], text="LONDON (Wire) - " + test[1].text))
    records = prepare_splits(tmp_path, train=train, valid=[make_article(30)], test=test)
    assert list_ids(records, "train") == [str(n) for n in range(1, 10)]


def test_a_deadline_stops_a_large_corpus_and_the_directory_can_be_used_again(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "CHUNK_CHARACTERS", 2000)
    corpus = open_corpus(write_articles(tmp_path / "news.jsonl", map(make_article, range(100))))
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")
    with pytest.raises(UserError, match="Time ran out"):
        prepare_corpus(corpus, CONFIG, Path("."), workers=1, deadline=0)
    Path(".partial/staged").mkdir(parents=True)  # As a kill would leave it.
    assert prepare_corpus(corpus, CONFIG, Path("."), workers=1).manifest.counts["train"] == 80
    assert not Path(".partial").exists()


def test_one_file_is_split_by_a_seeded_hash(tmp_path):
    articles = list(map(make_article, range(109)))
    records = prepare_splits(tmp_path / "a", news=articles)
    assert records.manifest.counts == {"train": 89, "valid": 10, "test": 10}
    assert set(list_ids(prepare_splits(tmp_path / "b", news=articles[::-1]), "test")) == set(
        list_ids(records, "test")
    )
    reseeded = prepare_splits(
        tmp_path / "c", load_config("slgen", ["data.split_seed=1"]), news=articles
    )
    assert list_ids(reseeded, "test") != list_ids(records, "test")


def test_records_decode_to_their_tokens(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("hlgen_jax"), "propagate", True)
    text = "Mara Quillan left Łódź. However, nobody saw Mara Quillan go. " + make_article(0).text
    with caplog.at_level("INFO", "hlgen_jax"):
        records = prepare_splits(
            tmp_path, train=[replace(make_article(0), text=text)], valid=[make_article(1)]
        )
    assert "source vocabulary shrinks from 80000 to the 20 words" in caplog.text
    row = {name: values.tolist() for name, values in records.open_split("train").get_row(0).items()}
    assert [records.vocabularies["source"].tokens[i] for i in row["words"][:4]] == text.replace(
        ".", " "
    ).split()[:4]
    assert [records.vocabularies["headline"].tokens[i] for i in row["target"]] == [
        "News",
        "item",
        "0",
    ]
    assert (row["sentence_lengths"], row["markers"]) == ([5, 8, 26], [0, 1, 0])
    assert (row["mention_sentences"][:3], row["mention_entities"][:3]) == ([0, 0, 1], [0, 1, 0])


def test_workers_and_shards_change_no_byte(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "CHUNK_CHARACTERS", 2000)
    monkeypatch.setattr(shards, "CHUNKS_PER_SHARD", 3)
    corpus = open_corpus(write_articles(tmp_path / "news.jsonl", map(make_article, range(100))))
    one, two = (prepare_corpus(corpus, CONFIG, tmp_path / str(n), workers=n) for n in (1, 2))
    assert len(one.manifest.shards["train"]) > 2
    assert all(
        p.read_bytes() == (two.directory / p.name).read_bytes() for p in one.directory.iterdir()
    )
    train, words = one.open_split("train"), one.vocabularies["source"].tokens
    assert [words[train.get_row(i)["words"][0]] for i in range(80)] == [
        f"Report{n}" for n in list_ids(one, "train")
    ]


def test_records_are_reused_until_the_data_or_settings_change(tmp_path):
    path = write_articles(tmp_path / "news.jsonl", map(make_article, range(20)))
    first = load_records(path, CONFIG).directory
    modified_ns = (first / "manifest.json").stat().st_mtime_ns
    assert load_records(path, load_config("slgen_rep_max", ["train.seed=3"])).directory == first
    assert (first / "manifest.json").stat().st_mtime_ns == modified_ns
    other = load_config("slgen", ["text.max_tokens=100"])
    assert load_records(path, other).directory != first
    with pytest.raises(UserError, match=r"text\.max_tokens=2560"):
        load_records(first, other)
    assert (
        load_records(write_articles(path, map(make_article, range(21))), CONFIG).directory != first
    )


def test_an_occupied_output_and_an_unusable_corpus_are_rejected(tmp_path):
    path = tmp_path / "news.jsonl"
    path.write_text('{"title": "A b c", "words": "d"}\n')
    with pytest.raises(UserError, match="holds something else"):
        prepare_corpus(open_corpus(path), CONFIG, tmp_path)
    with pytest.raises(UserError, match=r"line 1: no 'text' field \(it has 'title', 'words'\)"):
        prepare_corpus(open_corpus(path), CONFIG, tmp_path / "out")
    path.write_text("")
    with pytest.raises(UserError, match="Too few"):
        prepare_corpus(open_corpus(path), CONFIG, tmp_path / "out")


def test_corrupt_or_newer_records_are_rejected(tmp_path):
    records = prepare_splits(tmp_path, news=map(make_article, range(20)))
    shard = records.directory / "train-00000.arrow"
    shard.write_bytes(shard.read_bytes()[:500])
    with pytest.raises(UserError, match="damaged"):
        records.open_split("train")
    (records.directory / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="newer"):
        Records(records.directory)
