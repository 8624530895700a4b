"""Text and Markdown files, standard input, and directories of them."""

from dataclasses import replace

import pytest

from hlgen_jax import Article, UserError
from tests.data.readers.files import (
    LEAD,
    STORY,
    TITLE,
    read_content,
    read_path,
    read_stdin,
    write_file,
)
from tests.data.readers.native import create_nitf, create_reuters_sgml


@pytest.mark.parametrize(
    "opening",
    [
        f"{TITLE}\n\n",
        f"\r\n{TITLE}\r\n",
        f"{TITLE}\n-----\n",
        f"{TITLE}\n=====\n\n",
        f"# {TITLE}\n\n",
        f'---\ntitle: "{TITLE}"\nauthor: ada@example.org\n---\n\n',
        f"+++\ntitle = '{TITLE}'\n+++\n",
    ],
)
def test_title_becomes_headline_and_is_removed_from_text(tmp_path, opening):
    for name in ("a.txt", "a.md"):
        assert read_content(tmp_path / name, opening + STORY) == [Article(STORY, TITLE, name)]
    assert read_stdin(opening + STORY) == [Article(STORY, TITLE)]


@pytest.mark.parametrize(
    "text",
    [
        STORY,
        f'"We will dredge."\n\n{LEAD}',
        "The port will dredge its channel, said\nAda Vell, the harbour master of Jorvane.",
        "The port will dredge its channel\n\nnext spring, it said.",
        TITLE,
        f"The port voted on Tuesday to dredge its channel\n\n{LEAD}",
        f"The port has hired a firm that will dredge the channel for two years from May\n\n{LEAD}",
        f"The port will hire a dredger from the U.S.\n\n{LEAD}",
        f"JORVANE (Reuters) - Dredging starts in May\n\n{LEAD}",
        f"Dredging starts in May.[1]\n\n{LEAD}",
        f"By Ada Vell\n\n{LEAD}",
        f"May 4, 2019\n\n{LEAD}",
    ],
)
def test_first_sentence_is_not_detected_as_title(text):
    assert read_stdin(text) == [Article(text)]


CORPUS_FILES = {
    "1.xml": create_nitf(Article(STORY, TITLE, "1")),
    "a.sgm": create_reuters_sgml([Article(LEAD, TITLE, "1")]),
    "a.sgml": f'<DOC id="1"><HEADLINE>{TITLE}</HEADLINE><TEXT>{LEAD}</TEXT></DOC>',
    "a.amr": f"# ::snt {LEAD}\n(d / dredge-01)",
    "a.html": f"<!-- saved from url -->\n<html><body><h1>{TITLE}</h1><p>{LEAD}</p></body></html>",
}


@pytest.mark.parametrize("name", CORPUS_FILES)
def test_stdin_and_file_read_identically(tmp_path, name):
    (from_file,) = read_content(tmp_path / name, CORPUS_FILES[name])
    (from_stdin,) = read_stdin(CORPUS_FILES[name])
    assert from_file.text.startswith(LEAD)
    assert replace(from_stdin, id=from_file.id) == from_file


@pytest.mark.parametrize("declaration", ["", '<?xml version="1.0"?>\n'])
def test_unsupported_xml_is_rejected_from_file_and_stdin(tmp_path, declaration):
    content = f"{declaration}<export>\n<owner>ada@example.org</owner><p>{LEAD}</p></export>"
    with pytest.raises(UserError, match=r"Cannot read .*a\.xml: convert it"):
        read_content(tmp_path / "a.xml", content)
    with pytest.raises(UserError, match="Cannot read stdin: convert it"):
        read_stdin(content)


def test_directory_is_read_recursively_with_unique_ids(tmp_path):
    for name in ("top.txt", "a/story.txt", "a/b/story.txt", "licence-fee.txt"):
        write_file(tmp_path / name, LEAD)
    for name in (
        "README.md",
        "a/LICENSE.txt",
        "top_files/frame.html",
        "run/run.json",
        ".git/a.txt",
    ):
        write_file(tmp_path / name, "No story.")
    (tmp_path / "latest").symlink_to(tmp_path / "a")
    (tmp_path / "a" / "parent").symlink_to(tmp_path)
    ids = [article.id for article in read_path(tmp_path)]
    assert ids == ["licence-fee.txt", "top.txt", "a/story.txt", "a/b/story.txt"]


@pytest.mark.parametrize("opening", [f"By Ada Vell\n\n{TITLE}", f"{TITLE}\nBy Ada Vell"])
def test_title_is_detected_next_to_a_byline(opening):
    assert read_stdin(f"{opening}\n\n{STORY}") == [Article(f"By Ada Vell\n\n{STORY}", TITLE)]


@pytest.mark.parametrize(
    "title", ["BREAKING: Jorvane to dredge its channel in May", "The man who saved the port died"]
)
def test_a_title_may_have_a_label_or_a_finite_verb(title):
    assert read_stdin(f"{title}\n\n{STORY}") == [Article(STORY, title)]
