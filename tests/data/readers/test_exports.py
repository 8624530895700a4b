"""Every export variant yields the same articles, or an error that names the cause."""

import csv
import gzip
import io
import json
import re
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from hlgen_jax import Article, UserError
from hlgen_jax.config import TextConfig
from hlgen_jax.data.readers.exports import FORMAT_BY_SUFFIX, read_stream
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.sources import read_files
from hlgen_jax.data.readers.streams import MAX_RECORD_BYTES
from hlgen_jax.data.text.sentences import analyse_text
from tests.data.readers.files import create_parquet, create_workbook, read_content, read_stdin

HEADER = ["id", "title", "body"]
ROWS = [
    ["007", "Café’s “new” owner", '"We won," she said; prices rose – by £5.\n\nIt’s naïve.'],
    ["8", "Long read", "A word, and another. " * 8000 + "The end."],
]
ARTICLES = [Article(text, headline, article_id) for article_id, headline, text in ROWS]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
PARQUET = create_parquet(pa.Table.from_pylist(RECORDS))


def create_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


IRREGULAR_ROWS = [
    ["Export of 3 May"],
    [],
    [" ID ", "Title", "Article Body"],
    ROWS[0],
    ["", "", ""],
    ROWS[1],
]
EXPORT_VARIANTS = {
    "plain.csv": create_csv(),
    "unix.CSV": create_csv(lineterminator="\n").rstrip(),
    "excel.csv": create_csv().encode("utf-8-sig"),
    "windows.csv": create_csv().replace(".\n\n", ".\r\n\r\n").encode("cp1252"),
    "mac.csv": create_csv(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "german.csv": "sep=;\r\n" + create_csv(delimiter=";"),
    "irregular.csv": create_csv(IRREGULAR_ROWS, delimiter=";"),
    "concatenated.csv": create_csv([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "tabs.tsv": create_csv(delimiter="\t"),
    "unicode.txt": create_csv(delimiter="\t").encode("utf-16"),
    "packed.csv.gz": gzip.compress(create_csv().encode("utf-16-le")),
    "lines.jsonl": LINES.encode("cp1252"),
    "powershell.jsonl": LINES.replace("\n", "\r\n").encode("utf-16"),
    "mac.jsonl": LINES.replace("\n", "\r"),
    "array.json": json.dumps(RECORDS),
    "indented.json": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "feed.json": json.dumps({"description": "Feed", "data": {"articles": RECORDS}}),
    "objects.json": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "columns.parquet": PARQUET,
}


@pytest.mark.parametrize("name", EXPORT_VARIANTS)
def test_export_variant_reads_identically_from_file_and_stdin(tmp_path, monkeypatch, name):
    assert read_content(tmp_path / name, EXPORT_VARIANTS[name]) == ARTICLES
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / name).read_bytes())))
    assert list(read_files([Path("-")])) == ARTICLES


def test_workbook_yields_all_article_sheets_and_formatted_ids(tmp_path):
    content = create_workbook(
        [["Notes"], ["None"]], IRREGULAR_ROWS[:5], [HEADER, [8, "Short", "Fire."]]
    )
    assert read_content(tmp_path / "book.xlsx", content) == [
        ARTICLES[0],
        Article("Fire.", "Short", "8"),
    ]
    workbook = Workbook()
    workbook.active.append(["id", "text"])
    workbook.active.append([7, "Fire."])
    workbook.active["A2"].number_format = "000"
    workbook.save(tmp_path / "zeros.xlsx")
    assert [article.id for article in read_files([tmp_path / "zeros.xlsx"])] == ["007"]


def test_unquoted_tsv_keeps_its_quotation_marks(tmp_path):
    articles = read_content(tmp_path / "a.tsv", 'id\ttext\n1\t"We won," he said.\n2\t"No\n')
    assert [article.text for article in articles] == ['"We won," he said.', '"No']


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.jsonl", '{"body": "A", "items": [{"text": "x"}]}\n{"body": "B"}', ["A", "B"]),
        ("a.json", '{"description": "A", "comments": [{"text": "x"}]}', ["A"]),
        ("a.csv", "Body,Section,Kind\nA,news,x\nB,date,story", ["A", "B"]),
        ("a.csv", "\n" * 40 + "Description,An export\nid,text\n1,A", ["A"]),
        ("a.txt", "Its name, story, date, and more.", ["Its name, story, date, and more."]),
        ("a.csv", "text\nA, and B", ["A, and B"]),
        ("a.csv", "id,text\n1,A\n\ufeffid,text\n2,B", ["A", "B"]),
        ("a.tsv", 'id\ttext\n1\t"A\n2\tB."', ['"A', 'B."']),
        (
            "a.html",
            "<div><p>A story.</p></div><aside><article>Also</article></aside>",
            ["A story."],
        ),
    ],
)
def test_other_content_is_not_misdetected_as_articles(tmp_path, name, content, texts):
    assert [article.text for article in read_content(tmp_path / name, content)] == texts


def test_invalid_byte_does_not_corrupt_other_lines(tmp_path):
    texts = ["The team from Łódź “wins” the final, and the town is to hold a parade."] * 2
    lines = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    cp1252_line = b'{"text": "The owner of the caf\xe9 said that it would open on Monday."}'
    *articles, last = read_content(tmp_path / "a.jsonl", lines.encode() + cp1252_line)
    assert [article.text for article in articles] == texts
    assert "café" in last.text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Żywiec i Łomża: Świątek wygrała"),
        ("cp1251", "Город открыл новую трамвайную линию"),
        ("cp932", "東京で新しい路線が開通した"),
        ("cp1252", "Crème brûlée à Genève"),
    ],
)
def test_code_page_is_detected_and_logged(tmp_path, caplog, encoding, text):
    (article,) = read_content(tmp_path / "legacy.csv", f"text\n{text}".encode(encoding))
    assert article.text == text
    assert f"read as {encoding}" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_non_ascii_text_after_the_sampled_head_is_decoded(tmp_path, caplog, encoding):
    content = "text\n" + "Plain words. " * 90_000 + "\nZoë paid £5."
    assert read_content(tmp_path / "late.csv", content.encode(encoding))[-1].text == "Zoë paid £5."
    assert ("read as cp1252" in caplog.text) == (encoding == "cp1252")


def test_encoding_option_overrides_detection(tmp_path):
    (article,) = read_content(tmp_path / "a.csv", "text\nŁódź".encode("cp1250"), encoding="cp1250")
    assert article.text == "Łódź"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("body,content\na,b", "'body' and 'content' could both be the text: give --text-column"),
        ("text,Text\na,b", "could both be"),
        ("id,words\n1,b", r"no 'text' column \(it has 'id', 'words'\): give --text-column"),
        ("<!DOCTYPE html><title>404</title>", "is a web page"),
    ],
)
def test_ambiguous_or_invalid_table_is_rejected_with_its_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_content(tmp_path / "a.csv", content)


def test_column_options_select_columns(tmp_path):
    content = "Nr;Zeile;body;Inhalt\n007;a;b;c"
    names = {"id": "nr", "headline": "Zeile"}
    assert read_content(tmp_path / "a.csv", content, text="Inhalt", **names) == [
        Article("c", "a", "007")
    ]


@pytest.mark.parametrize(
    "invalid_row",
    ["2,Prices rose, he said", '2,"Prices" rose', "2," + "x" * (MAX_RECORD_BYTES + 1)],
    ids=["cells", "quotes", "oversized"],
)
def test_invalid_row_does_not_affect_other_rows(tmp_path, invalid_row):
    first, middle, last = read_content(
        tmp_path / "a.csv", f"id,text\n1,One.\n{invalid_row}\n3,Three."
    )
    assert (first.text, last.text) == ("One.", "Three.") and "a.csv, row 3" in middle.error


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (
            "<p>One\nline.</p><script>x()</script><p class=byline>By A</p><p>T<b>w</b>o.</p>",
            "One line.\n\nTwo.",
        ),
        ("&lt;p&gt;AT&amp;amp;T&lt;/p&gt;", "AT&T"),
        ("One <em>line</em>.\r\n\r\nTwo.", "One line.\n\nTwo."),
        ("Phillips <P> says 1 < 2 & R&D; <script>", "Phillips <P> says 1 < 2 & R&D; <script>"),
        ("A second\\team won  #36;10", "A second team won  $10"),
        ({"rendered": "<p>One.</p>"}, "One."),
        ('<p>Up <span class="shareprice">2%</span> in a day.</p>', "Up 2% in a day."),
        (["One.", "Two."], "One.\n\nTwo."),
    ],
)
def test_body_is_converted_to_paragraphs(tmp_path, content, text):
    assert read_content(tmp_path / "a.jsonl", json.dumps({"content": content})) == [Article(text)]


def test_a_story_on_standard_input_is_one_article():
    story = "Content, title and body matter, he said.\nThey do."
    assert read_stdin(story) == [Article(story)]


def is_read_or_rejected(content, file_format):
    try:
        articles = list(read_stream(io.BytesIO(content), "f", file_format, ReaderOptions()))
    except UserError as error:
        return "f" in re.split("[ ,:]", str(error))
    return all(
        article.error or analyse_text(article.text, TextConfig()) is not None
        for article in articles
    )


SHORT_ROWS = [HEADER, ROWS[0]]
VALID_FILES = {
    "json": json.dumps({"items": RECORDS[:1]}, indent=1).encode(),
    "table": create_csv(SHORT_ROWS).encode("utf-16"),
    "workbook": create_workbook(SHORT_ROWS),
    "parquet": PARQUET,
    "page": b"<html><body><article><h1>A</h1><div class=author><p>B<br>C</p></div></article>",
    "story": ROWS[0][2].encode(),
    "": create_csv(SHORT_ROWS).encode(),
}


@pytest.mark.parametrize("file_format", [*sorted(set(FORMAT_BY_SUFFIX.values())), ""])
@settings(max_examples=60)
@given(data=st.data())
def test_corrupt_file_yields_articles_or_user_error(file_format, data):
    content = VALID_FILES[file_format]
    start = data.draw(st.integers(0, len(content)))
    stop = data.draw(st.sampled_from([start, start + 1, start + 9, len(content)]))
    assert is_read_or_rejected(
        content[:start] + data.draw(st.binary(max_size=8)) + content[stop:], file_format
    )


MARKUP = st.sampled_from(["<p>", "</p>", "<br>", "<table>", "&#0;", "By ", " — ", '"', ",", "\n"])


@given(st.lists(st.text(st.characters()) | MARKUP).map("".join))
def test_arbitrary_text_yields_articles_or_user_error(text):
    cases = {"json": json.dumps({"text": text}), "table": create_csv([["text"], [text]])}
    for file_format, content in [
        *cases.items(),
        *((file_format, text) for file_format in VALID_FILES),
    ]:
        assert is_read_or_rejected(content.encode(errors="surrogatepass"), file_format)
