import gzip
import hashlib
import json
import shutil

import pytest

from benchmarks import datasets
from benchmarks.datasets import Example
from hlgen_jax.data.readers.splits import open_corpus

FILLER = " ".join(["word"] * 20)
REUTERS_FILE = """<!DOCTYPE lewis SYSTEM "lewis.dtd">
<REUTERS OLDID="70" NEWID="7"><TEXT>
<TITLE>TARVIK &lt;TRV.O> BUYS &lt;QUALDIMO MILLS>UNIT</TITLE>
<BODY>Tarvik &lt;TRV.O> bought
a caf\xe9.
    It paid  cash.
 REUTER...
&#3;</BODY></TEXT></REUTERS>
<REUTERS OLDID="80" NEWID="8"><TEXT><TITLE>NO BODY</TITLE></TEXT></REUTERS>
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Eight articles in the AllSides layout, for splits of 2, 1 and 3 after one unused article."""
    splits = {"test": slice(1, 3), "valid": slice(3, 4), "train": slice(4, 7)}
    monkeypatch.setattr(datasets, "SPLITS", splits)
    directory = tmp_path / "clone" / "data" / "jsons"
    directory.mkdir(parents=True)
    for index in range(8):
        text = f"Café  {index}.\n\n{FILLER}\n"
        record = {"ID": str(index), "title": f" News item, {index}", "content_original": text}
        (directory / f"{index}.json").write_text(json.dumps(record))
    (directory / "._0.json").write_bytes(b"\0")
    return tmp_path / "clone"


def format_expected_split(name):
    order = sorted(range(8), key=lambda index: hashlib.sha1(b"newsitem%d" % index).hexdigest())
    template = '{{"id": "{0}", "headline": "News item, {0}", "text": "Café {0}.\\n{1}"}}\n'
    return "".join(template.format(index, FILLER) for index in order[datasets.SPLITS[name]])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_reuters_headlines_lose_tickers_and_texts_lose_the_sign_off(newline, tmp_path):
    (tmp_path / "reut2-000.sgm").write_text(REUTERS_FILE, "latin-1", newline=newline)
    text = "Tarvik <TRV.O> bought a café.\nIt paid cash."
    assert list(datasets.read_examples(datasets.DATASETS["reuters"], tmp_path)) == [
        Example("7", "tarvik buys qualdimo mills unit", text),
        Example("8", "no body", ""),
    ]


def test_filter_checks_lengths_leaked_headlines_and_duplicates():
    headline, prefix = "Mill is sold", "x" * 119
    examples = [
        *(Example(f"headline {n}", "a " * n, f"{n} {FILLER}") for n in (2, 3, 15, 16)),
        *(Example(f"text {n}", headline, f"t{n} " * n) for n in (19, 20, 2000, 2001)),
        Example("leaked", headline, f"MILL, IS SOLD {FILLER}"),
        Example("original", headline, f"{prefix}a {FILLER}"),
        Example("duplicate", headline, f"{prefix.upper()}, a b {FILLER}"),
        Example("distinct", headline, f"{prefix}b {FILLER}"),
    ]
    actual = [example.id for example in datasets.filter_examples(examples)]
    assert actual == ["headline 3", "headline 15", "text 20", "text 2000", "original", "distinct"]


@pytest.mark.parametrize("archive_format", [None, "zip", "gztar"])
def test_splits_follow_the_hash_order(archive_format, source, tmp_path, monkeypatch, capsys):
    expected = {name: format_expected_split(name).encode() for name in datasets.SPLITS}
    for name, content in expected.items():
        checksum = hashlib.sha256(content).hexdigest()[:16]
        monkeypatch.setitem(datasets.DATASETS["allsides"].checksums, name, checksum)
    if archive_format:
        source = shutil.make_archive(tmp_path / "archive", archive_format, source)
    output = tmp_path / "output"
    datasets.main(["allsides", str(source), str(output)])
    assert "All checksums match" in capsys.readouterr().out
    for name, content in expected.items():
        assert gzip.decompress((output / f"{name}.jsonl.gz").read_bytes()) == content
    counts = {name: len(list(read())) for name, read in open_corpus(output).splits.items()}
    assert counts == {"test": 2, "valid": 1, "train": 3}


def test_a_different_source_fails_the_checksums(source, tmp_path):
    with pytest.raises(SystemExit, match="Wrong checksum for test"):
        datasets.main(["allsides", str(source), str(tmp_path / "output")])


@pytest.mark.parametrize(
    ("dataset", "path", "message"),
    [
        ("reuters", "", "no file matches"),
        ("allsides", "missing.zip", "No such file"),
        ("allsides", "data/jsons/0.json", "not a directory"),
        ("allsides", "", "9.json is malformed"),
    ],
)
def test_an_unreadable_source_is_reported(dataset, path, message, source, tmp_path):
    (source / "data/jsons/9.json").write_text("{}")
    with pytest.raises(SystemExit, match=message):
        datasets.main([dataset, str(source / path), str(tmp_path / "output")])
    assert not (tmp_path / "output").exists()
