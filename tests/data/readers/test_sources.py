import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlgen_jax import UserError
from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.exports import read_stream
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.readers.sources import read_files
from hlgen_jax.data.readers.splits import open_corpus
from hlgen_jax.data.readers.streams import MAX_RECORD_BYTES
from hlgen_jax.data.text.sentences import split_sentences
from hlgen_jax.data.text.tokens import list_bare_words
from tests.data.readers.files import read_path

LINE = json.dumps({"id": "007", "headline": "Łódź", "text": "One\u2028two."}, ensure_ascii=False)
ARTICLE = Article("One\u2028two.", "Łódź", "007")


def read_jsonl(stream, name):
    return read_stream(stream, name, "json", ReaderOptions(encoding="utf-8"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.jsonl", f"{LINE}\n{LINE}".encode()),
        ("windows.JSONL", f"{LINE}\r\n\r\n{LINE}\r\n \r\n".encode("utf-8-sig")),
        ("packed.jsonl.gz", gzip.compress(f"{LINE}\n{LINE}\n".encode())),
    ],
    ids=["plain", "windows", "gzip"],
)
def test_jsonl_variants_read_identically(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_path(tmp_path) == [ARTICLE] * 2


@pytest.mark.parametrize(
    "invalid_line",
    [
        b'{"text": ',
        b"[1]",
        b'{"words": "x"}',
        b'{"text": 5}',
        b"\xff",
        b"[" * 99999,
        b"x" * 2 * MAX_RECORD_BYTES,
    ],
    ids=["truncated", "array", "field", "number", "bytes", "deep", "oversized"],
)
def test_invalid_line_does_not_affect_other_lines(invalid_line):
    first, middle, last = read_jsonl(
        io.BytesIO(b"\n".join([LINE.encode(), invalid_line, LINE.encode()])), "f"
    )
    assert first == last == ARTICLE
    assert middle.error.startswith("f, line 2: ")


@given(st.binary())
def test_arbitrary_bytes_yield_articles_or_error_records(content):
    articles = list(
        read_jsonl(io.BytesIO(b"\n".join([*[LINE.encode()] * 2, content, LINE.encode()])), "f")
    )
    assert articles[-1] == ARTICLE


@pytest.mark.parametrize(
    "content",
    [b"<html>404</html>", gzip.compress(LINE.encode() * 50)[:-9]],
    ids=["html", "truncated"],
)
def test_corrupt_gzip_is_rejected(tmp_path, content):
    (tmp_path / "news.jsonl.gz").write_bytes(content)
    with pytest.raises(UserError, match="not a gzip archive"):
        list(read_files([tmp_path / "news.jsonl.gz"]))


def test_files_are_assigned_to_splits_by_name(tmp_path):
    for name in ("latest.jsonl", "a.jsonl"):
        (tmp_path / name).write_text(LINE, "utf-8")
    corpus = open_corpus(tmp_path)
    assert list(corpus.splits) == ["train"]
    assert corpus.derived_splits == ("test", "valid")
    for name, new_name in (("a", "news.dev"), ("latest", "train-00")):
        (tmp_path / f"{name}.jsonl").rename(tmp_path / f"{new_name}.jsonl")
    corpus = open_corpus(tmp_path)
    assert sorted(corpus.splits) == ["train", "valid"]
    assert corpus.derived_splits == ()


@pytest.mark.parametrize("extra_name", ["2020.jsonl", "train-2.jsonl.zst"])
def test_unassigned_or_unsupported_file_is_rejected(tmp_path, extra_name):
    for name in ("train.jsonl", extra_name):
        (tmp_path / name).write_text(LINE, "utf-8")
    with pytest.raises(UserError, match=extra_name):
        open_corpus(tmp_path)


def test_sample_is_deterministic_and_varies_headlines_and_lead_position():
    articles = sample_articles(300)
    assert articles == sample_articles(300) != sample_articles(300, seed=1)
    assert len({article.headline for article in articles}) > 200
    lead_first_count = 0
    for article in articles:
        headline_words = set(list_bare_words(article.headline))
        overlaps = [
            len(headline_words & set(list_bare_words(sentence)))
            for sentence in split_sentences(article.text)
        ]
        lead_first_count += overlaps[0] == max(overlaps)
    assert 100 < lead_first_count < 220
