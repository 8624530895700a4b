"""SLGen's equations for one document, in plain float64 NumPy, with no packing and no padding."""

import numpy as np

from hlgen_jax.data.text.vocabulary import START


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def run_gru_step(x, h, w, u, b):
    (wr, wz, wn), (ur, uz, un), (br, bz, bn) = (np.split(m, 3, -1) for m in (w, u, b))
    r = sigmoid(x @ wr + h @ ur + br)
    z = sigmoid(x @ wz + h @ uz + bz)
    return z * h + (1 - z) * np.tanh(x @ wn + r * (h @ un) + bn)


def run_gru(p, xs):
    states = [np.zeros(len(p["recurrent"]))]
    for x in xs:
        states.append(run_gru_step(x, states[-1], p["input"], p["recurrent"], p["bias"]))
    return np.array(states[1:])


def score_bilinear(p, x):
    """Eq. 1, without its bias."""
    return np.array([[a @ p["kernel"] @ b for b in x] for a in x])


def run_spatial_gru(p, one, other):
    """Eq. 2 to 4 for one pair of sentences, cell by cell, without the bias."""
    units = len(p["recurrent"])
    g = np.zeros((len(one) + 1, len(other) + 1, units))
    for i, a in enumerate(one, 1):
        for j, b in enumerate(other, 1):
            cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
            n = np.concatenate([a @ p["compress"], b @ p["compress"], [cosine, 1]])
            near = np.concatenate([g[i, j - 1], g[i - 1, j], g[i - 1, j - 1]])
            gates = p["gates"] @ np.concatenate([near, n])
            r, z = sigmoid(gates[: 3 * units]), softmax(gates[3 * units :].reshape(4, units), 0)
            candidate = np.tanh(p["candidate"] @ n + p["recurrent"] @ (r * near))
            g[i, j] = (z * np.vstack([near.reshape(3, units), candidate])).sum(0)
    return p["score"] @ g[-1, -1]


def build_edges(correlation, top_k):
    """A, without self-loops."""
    a = np.zeros_like(correlation)
    for i, row in enumerate(correlation):
        others = sorted((j for j in range(len(row)) if j != i), key=lambda j: -row[j])
        for j in others[:top_k]:
            a[i, j] = row[j] if top_k else max(row[j], 0)
    return (a + a.T) / 2


def run_gcn(p, x, a):
    """Eq. 6 to 8."""
    a = a + np.eye(len(a))
    d = np.diag(np.abs(a).sum(1) ** -0.5)
    for layer in range(len(p)):
        x = d @ a @ d @ (np.maximum(x, 0) if layer else x) @ p[f"kernel_{layer}"]
    return x


def run_decoder_step(p, h, words, s):
    """Eq. 11: the state after each word."""
    states, w = [], np.vstack([p["word"], p["context"]])
    for y in words:
        h = run_gru_step(np.concatenate([y, softmax(s @ h) @ s]), h, w, p["recurrent"], p["bias"])
        states.append(h)
    return np.array(states)


def score_headline(p, document, values, target):
    """The log-probability of each target token."""
    previous = p["headline_embeddings"][[START, *target[:-1]]]
    states = run_decoder_step(p["decoder"], document, previous, values)
    probabilities = softmax(states @ p["softmax"]["kernel"] + p["softmax"]["bias"])
    return np.log(probabilities[np.arange(len(target)), target])


def encode_words(p, sentences):
    """h_it and h_i."""
    words, vectors = [], []
    for sentence in sentences:
        e = p["source_embeddings"][sentence]
        ahead, back = run_gru(p["encoder_0"], e), run_gru(p["encoder_1"], e[::-1])[::-1]
        words.append(np.hstack([ahead, back]))
        vectors.append(np.concatenate([ahead[-1], back[0]]))
    return words, np.array(vectors)


def compute_semantic_scores(p, config, words, x):
    """λ_S S(s_i, s_j)."""
    if config.matcher == "representation":
        s = score_bilinear(p["bilinear"], x) / (np.sqrt(x.shape[1]) if config.centre_scores else 1)
    else:
        s = np.array([[run_spatial_gru(p["interaction"], a, b) for b in words] for a in words])
    pairs = ~np.eye(len(x), dtype=bool)
    if not config.centre_scores:
        s = s + p["edge_scores"]["bias"]
    elif len(x) > 1:
        s = s - s[pairs].mean()
    if config.score_spread and len(x) > 1:
        s = s * config.score_spread / np.sqrt(np.mean(s[pairs] ** 2) + 1e-8)
    return p["edge_scores"]["semantic"] * s


def score_slgen(p, config, example):
    """The edges, and the log-probability of each target token."""
    size, entities = len(example.sentences), example.entities
    words, h = encode_words(p, example.sentences)
    x = np.hstack([h, p["position_embeddings"][:size]])

    c = (
        np.zeros((size, size))
        if config.matcher == "none"
        else compute_semantic_scores(p, config, words, x)
    )
    for i, j in np.ndindex(size, size) if config.discourse_scores else ():
        c[i, j] += p["edge_scores"]["entity"] * len(entities[i] & entities[j])
        c[i, j] += p["edge_scores"]["marker"] * (abs(i - j) == 1 and example.markers[max(i, j)])

    a = build_edges(c, config.top_k if config.activation == "top_k" else None)
    if config.tfidf_graph:
        a += np.where(example.tfidf > config.tfidf_threshold, example.tfidf, 0)
    if config.discourse_graph:
        a += example.adg
    nodes = run_gcn(p["gcn"], x, a)
    return a, score_headline(p, softmax(a.sum(1)) @ nodes, nodes, example.target)
