"""Gigaword and DUC readers, tested on model-written files in the corpus layouts."""

import gzip

import pytest

from hlgen_jax import Article, UserError
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.sources import read_files
from hlgen_jax.data.readers.splits import open_corpus
from hlgen_jax.data.readers.streams import MAX_RECORD_BYTES
from tests.data.readers.files import encode_content, read_path, write_file

SGML = """<DOC id="XYZ_ENG_{0}" type="story" >
<HEADLINE>
Mills &amp; ports
close
</HEADLINE>
<DATELINE>
CORVALE
</DATELINE>
<TEXT>
<P>
Mills & ports closed
on Monday.
</P>
<P>
(Talks failed.)
</P>
</TEXT>
</DOC>
"""
ANNOTATED = """<FILE id="x">
<DOC id="XYZ_ENG_{0}" type="story">
<HEADLINE>
( (S (NP (NNS Mills)) (VP (VBP close))))
</HEADLINE>
<TEXT>
<P>
( (S (NP (NNS Mills) (-LRB- -LRB-) (CD 1\\/2) (-RRB- -RRB-)) (VP (VBD closed)) (. .)))
( (S (NP (NNP AT&amp;T)) (VP (AUX did) (RB n't)) (. .)))
</P>
</TEXT>
<sentences><sentence id="1"><token id="1"><word>Mills</word></token></sentence></sentences>
</DOC>
</FILE>
"""


def write_corpus(directory, contents):
    """Write `contents`, compressing each file whose name ends in `.gz`."""
    for name, content in contents.items():
        data = encode_content(content)
        write_file(directory / name, gzip.compress(data) if name.endswith(".gz") else data)
    return directory


def test_line_aligned_files_are_paired_into_splits(tmp_path):
    files = {
        "train.article.txt.gz": "a b\nc\u2028d\n",
        "train.title.txt.gz": "<unk> a\r\nc\r\n\r\n",
        "train.amr": "(a / a)\n\n(c / c)\n",
        "valid.article.filter.txt": "\ufeffe\n\ng\n",
        "valid.title.filter.txt": "e\nf\ng",
        "test.src.txt": "h",
        "test.tgt.txt": "h",
        "README.txt": "About.",
    }
    splits = {
        name: list(reader())
        for name, reader in open_corpus(write_corpus(tmp_path, files)).splits.items()
    }
    assert splits["train"] == [
        Article("a b", "<unk> a", 1, amr="(a / a)"),
        Article("c\u2028d", "c", 2, amr="(c / c)"),
    ]
    assert [(article.text, article.headline) for article in splits["valid"]] == [
        ("e", "e"),
        ("", "f"),
        ("g", "g"),
    ]
    assert splits["test"] == [Article("h", "h", 1)]
    old_fingerprint = open_corpus(tmp_path).fingerprint
    assert (
        open_corpus(write_corpus(tmp_path, {"train.amr": "(b / b)\n(c / c)"})).fingerprint
        != old_fingerprint
    )


def test_line_count_mismatch_error_reports_both_counts(tmp_path):
    write_corpus(tmp_path, {"train.article.txt": "a\nb\nc\n", "train.title.txt": "a\nb\n"})
    with pytest.raises(UserError, match=r"has 3 lines.*has 2"):
        read_path(tmp_path)
    (tmp_path / "train.title.txt").unlink()
    with pytest.raises(UserError, match="has no title file"):
        open_corpus(tmp_path)


def test_text_file_is_one_article_unless_lines_option_is_set(tmp_path):
    path = write_corpus(tmp_path, {"article.txt": "a\nb\n", "title.txt": "T\n\n"}) / "article.txt"
    assert [article.text for article in read_path(path)] == ["a\nb\n"]
    (tmp_path / "title.txt").unlink()
    assert [article.text for article in read_files([path], ReaderOptions(lines=True))] == ["a", "b"]


def test_gigaword_sgml_and_annotated_xml_are_parsed(tmp_path):
    plain_article, annotated_article = read_path(
        write_corpus(tmp_path, {"a.sgml": SGML.format(1), "b.xml.gz": ANNOTATED.format(2)})
    )
    text = "Mills & ports closed on Monday.\n\n(Talks failed.)"
    assert plain_article == Article(text, "Mills & ports close", "XYZ_ENG_1")
    text = "Mills -LRB- 1/2 -RRB- closed . AT&T did n't ."
    assert annotated_article == Article(text, "Mills close", "XYZ_ENG_2")


@pytest.mark.parametrize(
    "invalid_document",
    [b"<DOC><TEXT>open", b"<DOC><TEXT>\xff</TEXT>", b"<DOC>" + b"x" * 2 * MAX_RECORD_BYTES],
    ids=range(3),
)
def test_invalid_document_does_not_affect_other_documents(tmp_path, invalid_document):
    valid_document = SGML.format(1).encode()
    articles = read_path(
        write_corpus(
            tmp_path,
            {
                "a.sgml": valid_document
                + invalid_document
                + valid_document * 9000
                + valid_document[:60]
            },
        )
    )
    assert [index for index, article in enumerate(articles) if article.error] == [1, 9002]
    assert {article.text for article in articles} == {articles[0].text, ""}


def test_ldc_directory_is_split_by_month_lists(tmp_path):
    files = {f"data/xyz_eng/xyz_eng_19940{index}.gz": SGML.format(index) for index in (1, 2, 3)}
    assert len(list(open_corpus(write_corpus(tmp_path, files)).splits["train"]())) == 3
    split_lists = {
        "train.splits": "XYZ/xyz_eng_199401.txt\n",
        "test.splits": "XYZ/xyz_eng_199403.txt",
    }
    splits = open_corpus(write_corpus(tmp_path, split_lists)).splits
    assert {name: [article.id for article in reader()] for name, reader in splits.items()} == {
        "train": ["XYZ_ENG_1"],
        "test": ["XYZ_ENG_3"],
    }
    articles = read_path(write_corpus(tmp_path, {"extra.jsonl": '{"text": "Mine"}'}))
    assert [article.id for article in articles] == [None, "XYZ_ENG_1", "XYZ_ENG_2", "XYZ_ENG_3"]


@pytest.mark.parametrize("layout", ["rush", "namas", "nist"])
def test_duc_has_four_references(hlgen, tmp_path, layout):
    references = ["mills close", "ports close", "strike spreads", "mills idle"]
    if layout != "nist":
        files = {"input.txt": "Mills closed.\n" * 2}
        stem = "references/task1_ref" if layout == "namas" else "task1_ref"
        files |= {f"{stem}{index}.txt": f"{text}\n" * 2 for index, text in enumerate(references)}
        if layout == "namas":
            files["system/task1_prefix.txt"] = "Mills\n" * 2
    else:
        files = {"README.txt": "About."}
        for name in ("XYZ19981016.0240", "XYZ19981017.0001"):
            text = "CORVALE, Istrel (XY) -- Mills closed."
            files[f"docs/d30001t/{name}"] = (
                f"<DOC>\n<DOCNO> {name} </DOCNO>\n<TEXT>\n{text}\n</TEXT>"
            )
            for assessor, text in zip("ABCD", references, strict=True):
                files[f"eval/models/1/D30001.P.10.T.{assessor}.{name}"] = f"{text}\n"
    directory = write_corpus(tmp_path / "duc", files)
    assert [
        (article.text, article.headline, *article.references) for article in read_path(directory)
    ] == [("Mills closed.", *references)] * 2
    predictions = write_corpus(tmp_path, {"out": "mills\nmills\n"}) / "out"
    arguments = (
        "--predictions",
        predictions,
        "--references",
        directory,
        "--protocol",
        "duc",
        "--json",
    )
    assert hlgen("evaluate", *arguments).records[0]["rouge1"]["recall"] == 25


@pytest.mark.parametrize(("name", "expected"), [("gigaword", "LDC2012T21"), ("DUC2004", "NIST")])
def test_missing_licensed_corpus_error_names_licence_and_layout(
    hlgen, tmp_path, monkeypatch, name, expected
):
    monkeypatch.chdir(tmp_path)
    message = hlgen(
        "prepare", "--config", "abs", "--data", name, "--output", "records"
    ).error_message
    assert expected in message and ".txt" in message
