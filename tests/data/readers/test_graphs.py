import pytest

from hlgen_jax import Article, UserError
from hlgen_jax.data.text.amr.trees import convert_to_tree
from tests.data.readers.files import read_path
from tests.tiny import write_articles

TEXTS = ["Acme raised its oil price.", "Acme raised its gas price.", "Acme raised its tin price."]
OIL_ENTRY = f"# ::snt {TEXTS[0]}\n(o / oil)\n\n"
TIN_ENTRY = f"# ::snt {TEXTS[2]}\n(t / tin\n  :mod 1)\n"
GAS_HEADER = f"# ::id 2\n# ::snt {TEXTS[1]}\n"


def read_root_concepts(directory, graphs, texts=TEXTS, encoding="utf-8"):
    write_articles(
        directory / "news.jsonl", (Article(text, id=number) for number, text in enumerate(texts, 1))
    )
    (directory / "news.amr").write_bytes(graphs.encode(encoding, "surrogateescape"))
    articles = read_path(directory)
    assert [article.text for article in articles] == texts
    return ["".join(convert_to_tree(article.amr, 9).concepts[:1]) for article in articles]


@pytest.mark.parametrize(
    "graphs",
    [
        f"# AMR release; made on Monday\n\n{OIL_ENTRY}{GAS_HEADER}(g / gas)\n\n\n{TIN_ENTRY}\n\n",
        f"{OIL_ENTRY}{GAS_HEADER}(g / gas\n\n :mod 1)\n{TIN_ENTRY}".replace("\n", "\r\n"),
        f"{OIL_ENTRY}# ::snt Acme raised\nits gas price.\n(g / gas)\n\n{TIN_ENTRY}",
        "# ::id 0\n(o / oil)\n# ::id 1\n(g / gas)\n# ::id 2\n(t / tin)",
        "# ::id 2\n(g / gas)\n# ::id 3\n(t / tin)\n# ::id 1\n(o / oil)",
        "(o / oil)\n(g / gas :mod\n(x / y))\n(t / tin)",
        f"{OIL_ENTRY}# ::tok acme raised its gas price . ::alignments 0-1|0\n"
        f"(g / gas~e.3)\n\n{TIN_ENTRY}",
    ],
    ids=["release", "windows", "wrapped", "numbered", "ids", "bare", "aligned"],
)
def test_parallel_file_formats_match_all_articles(tmp_path, graphs):
    assert read_root_concepts(tmp_path, graphs, encoding="utf-8-sig") == ["oil", "gas", "tin"]


@pytest.mark.parametrize(
    "graphs",
    [
        OIL_ENTRY + TIN_ENTRY,
        f"{OIL_ENTRY}{GAS_HEADER}\n{TIN_ENTRY}",
        f"{OIL_ENTRY}{GAS_HEADER}{TIN_ENTRY}",
        f"{OIL_ENTRY}{GAS_HEADER}(g / gas) :mod 1)\n\n{TIN_ENTRY}",
        f"{OIL_ENTRY}{GAS_HEADER}(g / gas :mod (x / y)\n\n{TIN_ENTRY}",
        f'{OIL_ENTRY}{GAS_HEADER}(g / gas :op1 "open)\n\n{TIN_ENTRY}',
        f"{OIL_ENTRY}# ::snt Some other sentence entirely.\n(s / some)\n\n{TIN_ENTRY}",
        f"{OIL_ENTRY}{GAS_HEADER}None\n\n{TIN_ENTRY}",
        f"{OIL_ENTRY}{OIL_ENTRY.replace('Acme', 'Zyntra') * 2}{TIN_ENTRY}",
        "(o / oil)\nNone\n(t / tin)\n\n",
        "(o / oil)\n\nNone\n\n(t / tin)\n",
    ],
    ids=[
        "missing",
        "empty",
        "no separator",
        "extra bracket",
        "unclosed bracket",
        "unclosed quote",
        "other sentence",
        "parser failure",
        "extra graphs",
        "one per line",
        "unlabelled failure",
    ],
)
def test_invalid_graph_does_not_misalign_other_graphs(tmp_path, graphs):
    assert read_root_concepts(tmp_path, graphs) == ["oil", "", "tin"]


def test_masked_text_matches_graph_of_unmasked_sentence(tmp_path):
    texts = ["UNK raised its oil price ## pct .", "<unk> cut -lrb- some -rrb- jobs ."]
    graphs = "# ::snt Acme cut (some) jobs.\n(c / cut)"
    assert read_root_concepts(tmp_path, graphs, texts) == ["", "cut"]
    assert read_root_concepts(
        tmp_path, f"# ::snt Acme raised its oil price 12 pct.\n(o / oil)\n{graphs}", texts
    ) == ["oil", "cut"]


def test_matching_resumes_after_many_articles_without_graphs(tmp_path):
    texts = [TEXTS[0], *(f"Acme raised its {number} tin price." for number in range(200)), TEXTS[2]]
    assert read_root_concepts(tmp_path, OIL_ENTRY + TIN_ENTRY, texts) == [
        "oil",
        *[""] * 200,
        "tin",
    ]


@pytest.mark.parametrize(
    ("graphs", "graph_count"),
    [("(o / oil)\n(t / tin)\n", 2), ("(o / oil)\n\n(t / tin)\n", 2), (OIL_ENTRY * 40, 40)],
)
def test_unmatchable_graphs_are_rejected(tmp_path, graphs, graph_count):
    with pytest.raises(UserError, match=f"3 articles.*{graph_count} graphs"):
        read_root_concepts(tmp_path, graphs)


@pytest.mark.parametrize("name", ["gold.amr", "amr-release.txt"])
def test_standalone_penman_file_yields_articles(tmp_path, name):
    (tmp_path / name).write_text(f"{GAS_HEADER}(g / gas)\n\n(x / lost)\n\n{TIN_ENTRY}")
    second, unlabelled, last = read_path(tmp_path)
    assert (second.id, second.text, second.amr) == ("2", TEXTS[1], "(g / gas)")
    assert "graph 2: no ::snt" in unlabelled.error and last.text == TEXTS[2]
