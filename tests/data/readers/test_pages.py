import json
import socket
import subprocess
import sys

import pytest

from hlgen_jax import Article
from tests.data.readers.files import DETAIL, LEAD, STORY, TITLE, read_content

HEADING = f"<h1>{TITLE}</h1>"
PARAGRAPHS = f"<p>{LEAD}</p><p>{DETAIL}</p>"
JSON_LD = json.dumps(
    {"@context": "https://schema.org", "@type": "NewsArticle", "articleBody": f"{LEAD} {DETAIL}"}
)
BODIES = {
    "boilerplate": f"""<nav><p>Home</p></nav><article>{HEADING}<p class="byline">Ada Vell</p>
        <figure><figcaption>A tug.</figcaption></figure>{PARAGRAPHS}</article>
        <footer><p>All rights reserved.</p></footer>""",
    "teaser": f"""<article><h1><a href="/b">Storks nest</a></h1><p>Storks are nesting on the town
        hall again.</p></article><main>{HEADING}<div>{PARAGRAPHS}</div></main>""",
    "dialog": f"""<div>{HEADING}<div role="dialog"><p>Please accept our terms to go on.</p></div>
        <p style="display: none">You have been signed out.</p>{PARAGRAPHS}</div>""",
    "logo": f'<h1><a href="/">Jorvane Times</a></h1><article>{PARAGRAPHS}</article>',
    "date": f"<article>{HEADING}<p>Friday 3 May, 10:15</p>{PARAGRAPHS}</article>",
    "line breaks": f"<article>{HEADING}<div>{LEAD}<br><br>{DETAIL}</div></article>",
    "script": f"<script>{'a<b;' * 21_000}</script><article>{HEADING}{PARAGRAPHS}</article>",
}


def create_page(body, head=""):
    title = f"<title>{TITLE} | Jorvane Times</title>"
    return f"<!DOCTYPE html><html><head>{head}{title}</head><body>{body}</body></html>"


@pytest.mark.parametrize("name", BODIES)
def test_story_and_headline_are_extracted(tmp_path, name):
    articles = read_content(tmp_path / "a.html", create_page(BODIES[name]))
    assert articles == [Article(STORY, TITLE, "a.html")]


def test_script_rendered_story_is_read_from_json_ld(tmp_path, caplog):
    script = f'<script type="application/ld+json">{JSON_LD}</script>'
    page = create_page("<div><p>Please wait while this page loads.</p></div>", script)
    assert read_content(tmp_path / "a.html", page)[0].text == f"{LEAD} {DETAIL}"
    empty_page = create_page("<div></div>", script)
    assert read_content(tmp_path / "a.html", empty_page)[0].text == f"{LEAD} {DETAIL}"
    assert not caplog.records


def test_a_declared_charset_is_used(tmp_path):
    page = create_page("<p>Šťastný won in Plzeň.</p>", '<meta charset="iso-8859-2">')
    (article,) = read_content(tmp_path / "a.html", page.encode("iso-8859-2"))
    assert article.text == "Šťastný won in Plzeň."


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<div>" * 300 + PARAGRAPHS, "limit of 255 nested elements"),
        ("<i></i>" * 50_000 + PARAGRAPHS, "limit of 50,000 elements"),
        ('<div id="root"></div>', "contains no story"),
    ],
    ids=["deep", "large", "empty"],
)
def test_unreadable_page_yields_error_with_its_cause(tmp_path, body, message):
    assert message in read_content(tmp_path / "a.html", create_page(body))[0].error


def test_extraction_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/story"
        head = f'<link rel="canonical" href="{url}"><meta http-equiv="refresh" content="0;{url}">'
        page = create_page(f'<iframe src="{url}"></iframe>{HEADING}{PARAGRAPHS}', head)
        assert read_content(tmp_path / "a.html", page)[0].text == STORY
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_importing_the_readers_imports_no_parser():
    program = "import sys, hlgen_jax.data.readers.sources; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"trafilatura", "lxml", "markdown_it"} & set(modules)
