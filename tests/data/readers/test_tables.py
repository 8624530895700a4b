"""Invalid quoting, empty exports, teaser columns, and binary or formula cells."""

import io
import json
import zipfile

import pyarrow as pa
import pytest

from hlgen_jax import Article, UserError
from tests.data.readers.files import (
    LEAD,
    STORY,
    create_parquet,
    create_workbook,
    read_content,
    read_path,
    write_file,
)

TEASER = "Big news for the port."


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    "invalid_row",
    ['2|"Never closed.', '2|"A "quoted" word.\nMore."', '2|"An "open quote.\nMore.\nEnd."'],
)
def test_ambiguous_quoting_is_rejected_with_its_line_number(tmp_path, delimiter, invalid_row):
    content = f'id|text\n1|"One.\nTwo."\n{invalid_row}\n3|Plain.\n4|"Four.\nFive."\n'
    with pytest.raises(UserError, match=r"a\.csv, line 4: a quoted cell is not closed"):
        read_content(tmp_path / "a.csv", content.replace("|", delimiter))


def test_rows_between_two_unpaired_quotes_are_not_merged(tmp_path):
    content = 'id,text\n1,Plain.\n2,"Never closed.\n3,Plain.\n5,The screen is 24"\n6,Plain.\n'
    with pytest.raises(UserError, match="line 3: a quoted cell is not closed"):
        read_content(tmp_path / "a.csv", content)
    (article,) = read_content(tmp_path / "a.csv", 'id,text\n1,"They marched.\n4,500 came."\n')
    assert article.text.endswith("4,500 came.")


def test_unclosed_quote_at_end_of_file_is_rejected(tmp_path):
    with pytest.raises(UserError, match="line 2"):
        read_content(tmp_path / "a.csv", 'id,text\n1,"Open.\n' + "2,Plain.\n" * 50)


EMPTY_EXPORTS = {
    "empty.csv": "",
    "header.csv": "id,text\r\n,\r\n",
    "blank.jsonl": "\n\n",
    "array.json": "[]",
    "feed.json": '{"description": "Feed", "items": []}',
    "header.xlsx": create_workbook([["id", "text"]]),
    "rowless.parquet": create_parquet({"text": pa.array([], pa.string())}),
}


@pytest.mark.parametrize("name", EMPTY_EXPORTS)
def test_empty_export_is_rejected(tmp_path, name):
    with pytest.raises(UserError, match=f"{name}: it has none"):
        read_content(tmp_path / name, EMPTY_EXPORTS[name])


def test_empty_export_preserves_previous_output(hlgen, tmp_path):
    source = write_file(tmp_path / "in.csv", "id,text\n")
    output = write_file(tmp_path / "out.jsonl", "previous\n")
    outcome = hlgen("decode", "--model", "prefix", "--input", source, "--output", output)
    assert "in.csv: it has none" in outcome.error_message
    assert output.read_text() == "previous\n"


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize(("teaser", "story"), [("description", "copy"), ("text", "story_raw")])
def test_teaser_with_a_longer_column_is_an_error(tmp_path, suffix, teaser, story):
    content = {
        "jsonl": json.dumps({teaser: TEASER, story: STORY}),
        "csv": f'{teaser},{story}\n{TEASER},"{STORY}"',
        "parquet": create_parquet({teaser: [TEASER], story: [STORY]}),
    }[suffix]
    path = tmp_path / f"a.{suffix}"
    (article,) = read_content(path, content)
    assert f"{teaser!r} may be a teaser, since {story!r}" in article.error
    assert read_content(path, content, text=story) == [Article(STORY)]
    assert read_content(path, content, text=teaser) == [Article(TEASER)]


@pytest.mark.parametrize(
    "other_fields",
    [
        {"body_html": f'<p class="{"wide " * 50}">{LEAD}</p>'},
        {"content": f"<html><body><p>{STORY * 3}</p></body></html>"},
        {"comments": STORY * 3},
        dict.fromkeys(("context", "edit_history", "relatedArticles", "comment_text"), STORY * 3),
    ],
    ids=["markup", "page", "comments", "metadata"],
)
def test_other_long_fields_do_not_make_the_text_a_teaser(tmp_path, other_fields):
    content = json.dumps({"text": LEAD, **other_fields})
    assert read_content(tmp_path / "a.jsonl", content) == [Article(LEAD)]


def test_parquet_reads_nanosecond_dates_and_binary_strings(tmp_path):
    columns = {
        "id": [b"\xff\x01", b"b"],
        "title": ["Café".encode(), b"\xff"],
        "text": [LEAD.encode()] * 2,
        "date": pa.array([1_583_107_200_000_000_001] * 2, pa.timestamp("ns")),
    }
    first, second = read_content(tmp_path / "a.parquet", create_parquet(columns))
    assert first == Article(LEAD, "Café", "ff01", date="2020-03-02 00:00:00")
    assert "row 2: 'title' is not UTF-8" in second.error


def test_formula_yields_stored_value_or_error_that_names_the_cell(tmp_path):
    rows = [["title", "text", "length"], ["=D2", LEAD, "=LEN(B2)"], ["=D3", LEAD], ["=D4", LEAD]]
    source = zipfile.ZipFile(io.BytesIO(create_workbook(rows)))
    content = io.BytesIO()
    stored_values = {2: "Stored", 4: ""}
    with zipfile.ZipFile(content, "w") as target:
        for name in source.namelist():
            member = (
                source.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            )
            for row, value in stored_values.items():
                member = member.replace(
                    f'"A{row}"><f>D{row}</f><v>', f'"A{row}" t="str"><f>D{row}</f><v>{value}'
                )
            target.writestr(name, member)
    stored, missing, blank = read_content(tmp_path / "a.xlsx", content.getvalue())
    assert (stored, blank) == (Article(LEAD, "Stored"), Article(LEAD))
    assert "cell A3 is a formula with no stored value" in missing.error


def test_non_breaking_spaces_read_as_spaces(tmp_path):
    content = "title,text\nPort\xa0news,Ships\xa0wait."
    assert read_content(tmp_path / "a.csv", content) == [Article("Ships wait.", "Port news")]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The café in Zürich paid £5 – “a lot”.", "cp1252"),
        ("Señor Muñoz won.", "cp1252"),
        ("Lech Wałęsa spoke in Łódź and in Gdańsk.", "cp1250"),
    ],
)
def test_english_with_few_accents_is_decoded_correctly(tmp_path, text, encoding):
    (article,) = read_content(tmp_path / "a.csv", f"id,text\n1,{text}".encode(encoding))
    assert article.text == text


def test_inch_mark_after_invalid_row_is_accepted(tmp_path):
    content = 'id,text\n1,"We won" he said.\n2,A 5" disk.\n3,Plain.\n'
    invalid, *valid_articles = read_content(tmp_path / "a.csv", content)
    assert "line 2" in invalid.error
    assert [article.text for article in valid_articles] == ['A 5" disk.', "Plain."]


def test_an_empty_export_among_other_files_is_one_error_record(tmp_path):
    write_file(tmp_path / "a.csv", "id,text\n")
    write_file(tmp_path / "b.jsonl", json.dumps({"text": LEAD}))
    empty, article = read_path(tmp_path)
    assert "a.csv: it has none" in empty.error
    assert article == Article(LEAD)


@pytest.mark.parametrize("name", ["copy", "paragraphs", "storyRaw", "maincontent"])
def test_a_longer_story_column_is_recognized_by_its_name(tmp_path, name):
    (article,) = read_content(tmp_path / "a.jsonl", json.dumps({"text": TEASER, name: STORY}))
    assert "may be a teaser" in article.error
