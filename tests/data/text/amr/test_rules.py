import random

import penman
import pytest

from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.text.amr.parsers import get_sentence_to_parse
from hlgen_jax.data.text.amr.trees import DAMAGED_WARNING, convert_to_tree


def format_edges(graph):
    graph = penman.decode(graph)
    concepts = {variable: concept for variable, _, concept in graph.instances()}
    triples = (*graph.edges(), *graph.attributes())
    return {
        f"{concepts[source]} {role} {concepts.get(target, target)}"
        for source, role, target in triples
    }


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        (
            "The council did not approve the bridge.",
            "approve-01 :ARG0 council, approve-01 :ARG1 bridge, approve-01 :polarity -",
        ),
        ("The mill was destroyed by a storm.", "destroy-01 :ARG1 mill, destroy-01 :ARG0 storm"),
        ("The nurses want to resign.", "want-01 :ARG1 resign-01, resign-01 :ARG0 nurse"),
        (
            "President Maria Lopez visited Canada on March 3, 2019.",
            'name :op2 "Lopez", have-org-role-91 :ARG2 president, visit-01 :ARG1 country, '
            "visit-01 :time date-entity, date-entity :month 3, date-entity :year 2019",
        ),
        (
            "Profit rose 12 percent to $4.5 million.",
            "rise-01 :ARG2 percentage-entity, rise-01 :ARG4 monetary-quantity, "
            "monetary-quantity :quant 4500000, monetary-quantity :unit dollar",
        ),
        (
            "Floods closed roads and schools, but nobody died.",
            "and :op1 road, and :op2 school, contrast-01 :ARG2 die-01",
        ),
        (
            "Police may arrest more than 40 people.",
            "possible-01 :ARG1 arrest-01, more-than :op1 40",
        ),
    ],
)
def test_the_rules_give_the_expected_edges(rules_parser, sentence, expected):
    assert format_edges(rules_parser.parse([sentence])[0]) >= set(expected.split(", "))


def test_any_text_gives_a_valid_graph_or_none(rules_parser):
    rng = random.Random(0)
    words = " ".join(article.text for article in sample_articles(20)).split()
    words += [*'()"/:~#\\$%,²', "but", "and", "is", "not", "1e9", "9" * 40, "<unk>", "Łódź"] * 12
    texts = [" ".join(rng.choices(words, k=rng.randint(1, 50))) for _ in range(300)]
    texts += ["", "...", "he said " * 500, "of the " * 500, "a, " * 500]
    graphs = rules_parser.parse(list(map(get_sentence_to_parse, texts)))
    trees = [convert_to_tree(graph, 128) for graph in graphs]
    assert not any(tree.warning == DAMAGED_WARNING for tree in trees)
    assert sum(bool(tree.concepts) for tree in trees) > 290
