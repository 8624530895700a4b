"""SLGen's neural baselines for one document, in float64 NumPy, with an explicit list of edges."""

from itertools import pairwise

import numpy as np

from tests.reference import encode_words, run_gru, run_gru_step, score_headline, sigmoid


def score_hierarchical(p, config, example):
    states = run_gru(p["sentence_encoder"], encode_words(p, example.sentences)[1])
    return None, score_headline(
        p, states[-1], states if config.attention else states[-1:], example.target
    )


def run_lstm(p, name, xs):
    h = c = np.zeros(len(p[f"{name}_recurrent"]))
    states = []
    for x in xs:
        gates = x @ p[f"{name}_input"] + h @ p[f"{name}_recurrent"] + p[f"{name}_bias"]
        i, f, o, u = np.split(gates, 4)
        c = sigmoid(f + 1) * c + sigmoid(i) * np.tanh(u)
        h = sigmoid(o) * np.tanh(c)
        states.append(h)
    return np.array(states)


def apply_dense(p, x):
    return x @ p["kernel"] + p["bias"]


def score_gnn(p, config, example):
    e = p["source_embeddings"][np.concatenate(example.sentences)]
    ahead, back = (
        run_lstm(p["encoder"], "forward", e),
        run_lstm(p["encoder"], "backward", e[::-1])[::-1],
    )
    words = np.hstack([ahead, back])

    sentences = list(pairwise(np.cumsum([0, *map(len, example.sentences)])))
    spans = sentences + [mention[:2] for mention in example.mentions]
    first_mention = len(e) + len(sentences)
    edges = [
        ("next", a, b, 1)
        for chain in (range(len(e)), range(len(e), first_mention))
        for a, b in pairwise(chain)
    ]
    for group, (start, stop) in enumerate(spans, len(e)):
        edges += [("in", word, group, 1 / (stop - start)) for word in range(start, stop)]
    for node, (_, _, earlier) in enumerate(example.mentions, first_mention):
        edges += [("ref", node, first_mention + earlier, 1)] * (earlier >= 0)

    h, g = apply_dense(p["to_nodes"], words), p["network"]
    h = np.vstack([h, *(h[start:stop].mean(0) for start, stop in spans)])
    for _ in range(config.graph_steps):
        messages = np.zeros_like(h)
        for kind, source, target, edge_weight in edges:
            messages[target] += edge_weight * h[source] @ g[kind]
            messages[source] += h[target] @ g[f"{kind}_reversed"]
        h = run_gru_step(messages, h, g["input"], g["recurrent"], g["bias"])

    gates, values = np.split(apply_dense(p["readout"], h), 2, -1)
    summary = np.concatenate([ahead[-1], back[0], (sigmoid(gates) * values).mean(0)])
    word_states = apply_dense(p["to_places"], np.hstack([words, h[: len(e)]]))
    return None, score_headline(
        p, np.tanh(apply_dense(p["to_document"], summary)), word_states, example.target
    )
