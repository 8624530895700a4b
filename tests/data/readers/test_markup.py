"""Markup in a text is removed, and prose that resembles markup is kept."""

import json
import time

import pytest

from hlgen_jax import HeadlineGenerator
from hlgen_jax.data.readers.markup import extract_body_text
from tests.data.readers.files import DETAIL, LEAD, STORY, TITLE, write_file

MARKED_UP_STORIES = {
    "caption": f'[caption id="a_1"]<img src="a.jpg" /> A tug at dusk.[/caption]{STORY}',
    "embed": f'[embed]https://example.org/v[/embed]\n[gallery ids="1,2"]\n\n{STORY}',
    "builder": f"[et_row][et_text]{LEAD}[/et_text][et_text a='b']{DETAIL}[/et_text][/et_row]",
    "drop cap": f"[dropcap]{STORY[0]}[/dropcap]{STORY[1:]}",
    "figure": f'<figure><img src="a.jpg"><figcaption>A tug.</figcaption></figure>{STORY}',
    "image": f'![A tug at dusk](tug.jpg "Tug")\n\n{STORY}',
    "inline image": f"![A tug](data:image/png;base64,{'A' * 99_000})\n\n{STORY}",
    "heading": f"# {TITLE}\n\n{STORY}",
    "emphasis": STORY.replace("Jorvane", "**Jorvane**").replace("Silt", "_Silt_"),
    "link": STORY.replace("harbour master", "[harbour master](https://example.org/a)"),
    "reference": STORY.replace("Silt", "[Silt][1]") + "\n\n[1]: https://example.org/a",
    "front matter": f"---\nauthor: ada@example.org\ntags:\n  - ports\n---\n{STORY}",
    "many tags": "<span></span>" * 11_000 + f"<p>{LEAD}</p><p>{DETAIL}</p>",
    "long script": f"<script>{'a<b;' * 21_000}</script><p>{LEAD}</p><p>{DETAIL}</p>",
    "deep tags": "<div>" * 3000 + f"<p>{LEAD}</p><p>{DETAIL}</p>",
}


@pytest.mark.parametrize("name", MARKED_UP_STORIES)
def test_markup_is_removed(name):
    assert extract_body_text(MARKED_UP_STORIES[name]) == STORY


@pytest.mark.parametrize(
    "text",
    [
        "It will restyle <select> and <textarea> next year. The <br> tag stays. All agreed.",
        "<dialog> is new, and the <p> element is not.",
        '"He [the mayor] was their [sic] choice [1]," it said [in a statement](AP).',
        "## people were hurt as # trains collided",
        "It said f**k and s**t, that 2 * 3 * 4 is 24, and wrote to user_name_one.",
        "The [gallery] was shut, [user_one] said [where n=30].",
        "# 1 seed Duke lost on Friday.\nIt was the first loss of the year for the whole team.",
        f"Acme shut its plant.\n=====\n{LEAD}",
        "* Profit up\n* Sales down",
    ],
)
def test_prose_that_resembles_markup_is_kept(text):
    assert extract_body_text(text) == text


@pytest.mark.parametrize("template", ["<p><b>Acme</b> {}</p>", "**Acme** {}"])
def test_tag_mentioned_in_marked_up_text_is_kept(template):
    sentence = "drops <select> and <script> from forms. Users agree."
    assert extract_body_text(template.format(sentence)) == f"Acme {sentence}"


def test_markdown_keeps_its_line_breaks():
    assert extract_body_text("By Ada Vell\nIt is *not* over.") == "By Ada Vell\nIt is not over."


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("<div class=caption>x", "</div>"), ("<div>", "</i>"), ("[caption]x", "[/a]")],
)
def test_nested_markup_takes_linear_time(opening, closing):
    start_time = time.process_time()
    text = extract_body_text(opening * 40_000 + closing * 40_000 + f"<p>{LEAD}</p>")
    # Quadratic time would be over four seconds.
    assert time.process_time() - start_time < 2
    assert text.endswith(LEAD)


def test_python_api_and_file_input_clean_markup_identically(hlgen, tmp_path):
    texts = [LEAD, f"![A tug](tug.jpg)\n\n{LEAD.replace('port', '**port**')}"]
    source = write_file(tmp_path / "a.json", json.dumps([{"text": text} for text in texts]))
    records = hlgen("decode", "--model", "prefix", "--input", source).records
    plain, markdown = HeadlineGenerator.load("prefix").generate(texts)
    assert [record["headline"] for record in records] == [plain.headline] * 2
    assert markdown.headline == plain.headline


@pytest.mark.parametrize(
    "prose", ["E*Trade and E*Trade rose by 2*3*4.", "1987. That was the year.", "[Update]: Closed"]
)
def test_markdown_keeps_prose_that_resembles_its_syntax(prose):
    assert extract_body_text(f"It is *not* over.\n\n{prose}") == f"It is not over.\n\n{prose}"
