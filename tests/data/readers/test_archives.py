import gzip
import random
from dataclasses import replace

import pytest

from hlgen_jax import Article, UserError
from hlgen_jax.config import load_config
from hlgen_jax.data.readers.sources import list_files
from hlgen_jax.data.readers.splits import open_corpus
from hlgen_jax.data.records.store import Records
from tests.data.readers.files import read_path, write_files
from tests.data.readers.native import create_nitf, create_reuters_sgml, create_tgz
from tests.tiny import make_article, write_articles

STORIES = [
    Article(f"Café {index} & more.\n\nIt rained.", f"Title {index}", str(index))
    for index in range(4)
]


def create_month_files(month, articles):
    return {f"{month}/01/{int(article.id):07}.xml": create_nitf(article) for article in articles}


def test_nyt_reads_identically_packed_and_unpacked(tmp_path):
    january = create_month_files("01", STORIES[:2])
    february = create_month_files("02", STORIES[2:])
    months = {"data/1987/01.tgz": create_tgz(january), "data/1987/02.tgz": create_tgz(february)}
    corpus_files = {f"nyt_corpus/{name}": content for name, content in months.items()}
    write_files(
        tmp_path,
        {"LDC2008T19.tgz": create_tgz(corpus_files | {"nyt_corpus/tools/build.xml": b"<a/>"})},
    )
    assert read_path(tmp_path) == read_path(tmp_path / "LDC2008T19.tgz") == STORIES

    write_files(tmp_path, corpus_files)
    year = tmp_path / "nyt_corpus" / "data" / "1987"
    directories = [year, *year.parents[:3]]
    assert [read_path(directory) for directory in directories] == [STORIES] * 4
    write_files(year, january | february)
    (year / "02.tgz").unlink()
    assert [read_path(directory) for directory in directories] == [STORIES] * 4
    assert read_path(year / "01" / "01" / "0000001.xml") == STORIES[1:2]


def test_nyt_supports_split_directories_and_all_month_formats(tmp_path):
    archives = [create_tgz(create_month_files("01", [article])) for article in STORIES]
    files = {"train/1987/01.tar.gz": archives[0], "train/1987/02.tar": gzip.decompress(archives[1])}
    files |= {"valid/1988/03/03/01/2.xml": create_nitf(STORIES[2]), "test/1989/01.tgz": archives[3]}
    write_files(tmp_path, files | {"LICENSE.txt": b"Terms."})
    splits = {name: list(articles()) for name, articles in open_corpus(tmp_path).splits.items()}
    assert splits == {"train": STORIES[:2], "valid": STORIES[2:3], "test": STORIES[3:]}
    assert read_path(tmp_path / "valid" / "1988" / "03") == STORIES[2:3]


def test_duplicate_lead_is_removed_and_invalid_xml_is_one_error_record(tmp_path):
    texts = "LEAD: It rained.\n\nIt rained.\n\nThen sun.", "LEAD: It rained.\n\nThen sun."
    files = create_month_files(
        "01", [Article(text, "Rain", str(index)) for index, text in enumerate(texts)]
    )
    write_files(
        tmp_path, {"01.tgz": create_tgz({"01/01/7.xml": b"<nitf><bo", "01/._1.xml": b"\0"} | files)}
    )
    invalid, *valid_articles = read_path(tmp_path / "01.tgz")
    assert "7.xml: not XML" in invalid.error
    assert [article.text for article in valid_articles] == ["It rained.\n\nThen sun."] * 2


MONTH_ARCHIVE = create_tgz(create_month_files("01", STORIES))


@pytest.mark.parametrize(
    "content",
    [
        b"<html>404</html>",
        gzip.compress(b"<html>404</html>"),
        MONTH_ARCHIVE[:-5],
        MONTH_ARCHIVE[:300],
        b"",
    ],
    ids=["html", "gzip", "no checksum", "truncated", "empty"],
)
def test_corrupt_archive_error_names_the_file(hlgen, tmp_path, content):
    write_files(tmp_path, {"news.tar.gz": content})
    arguments = "--config", "slgen", "--data", tmp_path / "news.tar.gz", "--output", tmp_path / "r"
    assert "news.tar.gz is not an archive" in hlgen("prepare", *arguments).error_message


def test_unsupported_archive_is_rejected_or_skipped(tmp_path):
    write_files(tmp_path, {"backup.tar.gz": create_tgz({"train.jsonl": b"{}"})})
    with pytest.raises(UserError, match="unpack it"):
        read_path(tmp_path)
    write_articles(tmp_path / "train.jsonl", STORIES)
    assert read_path(tmp_path) == STORIES


def test_missing_nyt_error_names_licence_and_layout(tmp_path):
    with pytest.raises(UserError, match=r"LDC2008T19.*data/1987/01\.tgz"):
        list_files(tmp_path / "nyt_corpus")


def shuffle_words(article, seed):
    """Return `article` with its words in an order that prevents near-duplicate matches."""
    first_word, *words = article.text.removesuffix(".").split()
    random.Random(seed).shuffle(words)
    return replace(article, text=" ".join([first_word, *words]) + ".")


def test_prepare_filters_and_splits_nyt_and_prints_table_1(hlgen, tmp_path):
    assert load_config("slgen_nyt").text.entities == "spacy"
    assert load_config("slgen_nyt").data.held_out == 2000
    valid_articles = [shuffle_words(make_article(index), seed=index) for index in range(40)]
    valid_articles = [
        replace(article, text=article.text + "\n\nTwo more.") for article in valid_articles
    ]
    filtered_articles = [
        make_article(40, "Too short"),
        make_article(41, "w " * 16),
        make_article(42, words=19),
    ]
    filtered_articles.append(make_article(43, words=2001))
    write_files(
        tmp_path,
        {
            "nyt/data/1990/05.tgz": create_tgz(
                create_month_files("05", valid_articles + filtered_articles)
            )
        },
    )
    settings = "--set", "text.entities=capitals", "data.held_out=3"
    paths = "--data", tmp_path / "nyt", "--output", tmp_path / "records"
    outcome = hlgen("prepare", "--config", "slgen_nyt", *paths, *settings)
    assert Records(tmp_path / "records").manifest.counts == {"train": 34, "valid": 3, "test": 3}
    statistics = [line.split()[-1] for line in outcome.out.splitlines()]
    assert statistics == ["40", "51", "2.0", "27.0", "13.5", "42", "3.0"]
    assert hlgen("prepare", "--config", "slgen_nyt", *paths, *settings).out == outcome.out


def test_reuters_removes_tickers_and_keeps_company_names(tmp_path):
    body = "Åsa Corp &lt;ASA.O> will buy &lt;Bolt\nInc>, it said.\n    Net 5 cts &amp; up"
    content = create_reuters_sgml([Article(body, "ÅSA &lt;ASA.O>BUYS &lt;BOLT INC>", "7")])
    brief = b'<REUTERS NEWID="8"><TEXT TYPE="BRIEF"><TITLE>FLASH</TITLE>Blah.</TEXT></REUTERS>'
    content = content.replace(b"&LT;", b"&lt;") + brief
    write_files(
        tmp_path, {"a/reut2-000.sgm": content, "r.tar.gz": create_tgz({"reut2-000.sgm": content})}
    )
    text = "Åsa Corp will buy Bolt Inc, it said.\n\nNet 5 cts & up"
    expected = [Article(text, "åsa buys bolt inc", "7"), Article("", "flash", "8")]
    assert read_path(tmp_path / "a") == read_path(tmp_path / "r.tar.gz") == expected
