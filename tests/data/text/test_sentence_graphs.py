from math import log, sqrt

import numpy as np
import pyarrow as pa
import pytest

from hlgen_jax.config import TextConfig
from hlgen_jax.data.records.buckets import Bucket
from hlgen_jax.data.records.featurizer import Featurizer, read_row
from hlgen_jax.data.text.entities import find_capitalised_spans
from hlgen_jax.data.text.sentence_graphs import build_discourse_graph, build_tfidf_graph
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.vocabulary import SPECIALS, Vocabulary


def make_document(text):
    return analyse_text(text, TextConfig())


def build_adg(text):
    document = make_document(text)
    return build_discourse_graph(document.sentences, find_capitalised_spans(document))


def test_tfidf_uses_stems_and_ignores_stop_words():
    graph = build_tfidf_graph(
        make_document("The banks cut rates. A bank failed. It was so.").sentences
    )
    common_idf, rare_idf = 1 + log(4 / 3), 1 + log(4 / 2)
    cosine = common_idf**2 / sqrt((common_idf**2 + 2 * rare_idf**2) * (common_idf**2 + rare_idf**2))
    np.testing.assert_allclose(graph, [[1, cosine, 0], [cosine, 1, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    "text",
    [
        "The rebels attacked a town. The attack was brief.",
        "The gain went to Acme. The loss hit Acme.",
        "The prices dropped. The wages dropped.",
        "The sun shone. However, rain came.",
        "The prize went to Ana Lee. The crowd loves Lee.",
        "The prize went to Ana Lee. She wept.",
    ],
    ids=["deverbal", "entity", "event", "marker", "short name", "pronoun"],
)
def test_each_cue_makes_an_edge(text):
    assert build_adg(text + " The end.").tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_cues_are_counted_and_scaled_to_one():
    graph = build_adg("The bid came from Acme. But the board loves Acme. The law favours Acme.")
    assert graph.tolist() == [[0, 1, 0.5], [1, 0, 0.5], [0.5, 0.5, 0]]
    assert build_adg("The attack was brief. The rebels attacked.").tolist() == [[0, 0], [0, 0]]
    assert build_adg("Fire.").tolist() == [[0]]


def test_graphs_and_mentions_round_trip_through_storage_and_packing():
    document = make_document(
        "The bid came from Ana Lee. But the bid hurt Acme. The law favours Lee."
    )
    featurizer = Featurizer(TextConfig(), ("tokens", "tfidf", "adg", "mentions"))
    records = pa.record_batch(featurizer.extract_features([make_document("Fire."), document]))
    records = featurizer.encode_tokens(records, {"source": Vocabulary(SPECIALS)})
    batch = featurizer.pack_rows([read_row(records, 0), read_row(records, 1)], Bucket(3, 32, 64))
    expected_graphs = {
        "tfidf_graph": build_tfidf_graph(document.sentences) * (1 - np.eye(3)),
        "adg_graph": build_discourse_graph(document.sentences, find_capitalised_spans(document)),
    }
    for name, graph in expected_graphs.items():
        assert graph.any()
        assert not batch[name][[0, 2]].any()
        np.testing.assert_allclose(batch[name][1], np.pad(graph, (0, 1)), rtol=1e-6)
    spans = zip(batch["group_starts"][1], batch["group_stops"][1], strict=True)
    sentences, mentions = [(0, 7), (7, 13), (13, 18)], [(4, 6), (11, 12), (16, 17)]
    assert [(start, stop) for start, stop in spans if start < stop] == sentences + mentions
    assert batch["antecedents"][1, :4].tolist() == [0, 0, 1, 0]


def test_a_list_of_names_fits_its_bucket():
    featurizer = Featurizer(TextConfig(), ("tokens", "mentions"))
    columns = featurizer.extract_features([make_document("Ana, " * 16)])
    assert (columns["size"][0].as_py(), len(columns["span_starts"][0])) == (32, 8)
