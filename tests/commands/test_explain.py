import json
from html import escape

import numpy as np
import pytest

from hlgen_jax import HeadlineGenerator
from hlgen_jax.data.readers.sample import sample_articles
from tests.browser import MARKUP, start_chromium

TEXT = "Zyxcorp will cut 350 jobs as orders slow, the company said on Monday. Unions met later."


def test_a_copied_name_attends_to_itself(copier):
    generator = HeadlineGenerator.load(copier)
    result, explanation = generator.explain(TEXT)
    assert result == generator.generate(TEXT)[0]
    assert (
        explanation.words[0] == "zyxcorp"
        and explanation.on_tokens[0].argmax() == 0
        and explanation.copied[0] > 0.5
    )
    np.testing.assert_allclose(
        [*explanation.on_tokens.sum(1), explanation.centrality.sum()], 1, atol=1e-4
    )
    assert (
        explanation.edges.shape == (2, 2) and explanation.compute_sentence_attention().argmax() == 0
    )


def test_t5_subword_attention_maps_to_the_articles_words():
    text = "It rained. Łódź, in Poland, will build a new airport near the city by 2031."
    _, explanation = HeadlineGenerator.load("google/flan-t5-small").explain(
        text, precision="float32"
    )
    tokens = [token for sentence in explanation.document.sentences for token in sentence]
    row = [word.lower() for word in explanation.words].index("airport")
    assert tokens[explanation.on_tokens[row].argmax()] == "airport"


def test_the_report_is_self_contained_and_escapes_markup(hlgen, copier, tmp_path):
    source, report = tmp_path / "in.jsonl", tmp_path / "report.html"
    records = [
        {"id": MARKUP, "text": f"<p>{TEXT} It cost $1 or $\\frac 2 {escape(MARKUP)} 日本.</p>"},
        {"text": " "},
    ]
    source.write_text("\n".join(map(json.dumps, records)))
    arguments = "explain", "--model", copier, "--input", source, "--output"
    assert hlgen(*arguments, report).status == 1
    assert "also an input" in hlgen(*arguments, source).error_message
    with start_chromium() as browser:
        browser.get(report.as_uri())
        page_text = browser.find_element("tag name", "body").text
        assert page_text.count(MARKUP) == 2 and "No headline: the text has no words" in page_text
        script = "return [...document.images].map(i => i.naturalWidth > 0 && i.src.slice(0, 5))"
        assert browser.execute_script(script) == ["data:"] * 2
        assert browser.execute_script("return window.ran") is None
        assert browser.get_log("browser") == []


@pytest.mark.parametrize(
    ("model", "image_format", "plots"),
    [
        ("trained", "png", {"graphs", "sentences"}),
        ("two_phases", "svg", {"graphs", "words", "tree"}),
        ("lexrank", "svg", {"graphs"}),
    ],
)
def test_each_model_saves_the_plots_that_it_has(
    hlgen, request, tmp_path, model, image_format, plots
):
    article, source = sample_articles(1)[0], tmp_path / "in.jsonl"
    source.write_text(json.dumps({"text": article.text, "amr": article.amr}))
    model = model if model == "lexrank" else request.getfixturevalue(model)
    options = "--output", tmp_path / "report.html", "--plots", tmp_path / "plots"
    assert (
        hlgen(
            "explain", "--model", model, "--input", source, *options, "--plot-format", image_format
        ).status
        == 0
    )
    saved = {path.name: path.read_bytes() for path in (tmp_path / "plots").iterdir()}
    assert saved.keys() == {f"1-{name}.{image_format}" for name in plots}
    assert all(
        (b"PNG" if image_format == "png" else b"<svg") in content[:400]
        for content in saved.values()
    )
