"""`slgen_copy` for one document, in plain float64 NumPy, a token at a time."""

import numpy as np

from hlgen_jax.data.text.vocabulary import START
from tests.reference import (
    build_edges,
    run_gcn,
    run_gru,
    run_gru_step,
    score_bilinear,
    sigmoid,
    softmax,
)
from tests.reference_abs import run_tree_lstm


def rms_norm(x):
    return x / np.sqrt(np.mean(x**2, -1, keepdims=True) + 1e-6)


def apply_dense(p, x):
    return x @ p["kernel"] + p["bias"]


def bucket_positions(count):
    return [int(4 * np.log2(position + 1)) for position in range(count)]


def encode(p, config, row):
    """The words that the decoder attends to, and the document's vector."""
    x = p["embeddings"][row["pieces"]] + p["trait_embeddings"][row["piece_traits"]]
    x = rms_norm(x + p["position_embeddings"][bucket_positions(len(x))])
    sentences = np.split(x, np.cumsum(row["piece_lengths"])[:-1])
    for layer in range(config.encoder_layers):
        ahead = [run_gru(p[f"encoder_{layer}_0"], words) for words in sentences]
        back = [run_gru(p[f"encoder_{layer}_1"], words[::-1])[::-1] for words in sentences]
        sentences = list(map(np.hstack, zip(ahead, back, strict=True)))
    nodes = np.array([np.hstack([a[-1], b[0]]) for a, b in zip(ahead, back, strict=True)])
    nodes += p["sentence_embeddings"][bucket_positions(len(nodes))]
    a = np.zeros((len(nodes), len(nodes)))
    if config.graph and len(nodes) > 1:
        s = score_bilinear(p["matcher"], nodes) / np.sqrt(nodes.shape[1])
        a = build_edges(
            p["edge_scores"]["semantic"] * (s - s[~np.eye(len(s), dtype=bool)].mean()), None
        )
    nodes = nodes + run_gcn(p["gcn"], nodes, a)
    words = np.vstack([states + node for states, node in zip(sentences, nodes, strict=True)])
    return rms_norm(words), softmax(a.sum(1)) @ nodes


def attend(p, state, values, cues):
    query, size = apply_dense(p["query"], state), values.shape[1]
    weights = softmax(values @ query[:size] / np.sqrt(size) + cues @ query[size:])
    return weights @ values, weights


def embed_remaining_length(p, limits, used):
    """Each limit's table, read between its rows. Past the last row it fades to nothing."""
    total = 0
    for table, limit, spent, top in zip(
        np.split(p["marks"], 2), limits, used, (32, 128), strict=True
    ):
        if limit < top:
            row, part = divmod(max(limit - spent, 0) * 32 / top, 1)
            table = np.vstack([table, 0 * table[0]])
            total = total + (1 - part) * table[int(row)] + part * table[int(row) + 1]
    return total


def score_copying(p, config, token_lengths, limits, row, smoothing=0):
    """The log-probability of each of `row["terminated_target"]`."""
    (words, document), source = encode(p, config, row), row["pieces"].tolist()
    nodes = ()
    if config.amr and len(row["parents"]):
        labels = np.hstack([p["amr_concepts"][row["concepts"]], p["amr_roles"][row["roles"]]])
        nodes = run_tree_lstm(p["amr_tree"], labels, row["parents"])

    def has_token(position, token):
        return position >= 0 and source[position] == token

    hidden, written, scores = np.zeros(len(document)), [START, START], []
    for target in row["terminated_target"]:
        before, last = written[-2:]
        origin = [
            has_token(j, last) * (1 + 8 * has_token(j - 1, before)) / (8 + j)
            for j in range(len(source))
        ]
        context = np.array(origin) @ words / (sum(origin) + 1e-9) + document
        token = p["embeddings"][last] + embed_remaining_length(
            p["room_left"], limits, token_lengths[written].sum(0)
        )
        inputs = np.hstack([rms_norm(token), context])
        hidden = run_gru_step(
            inputs, hidden, p["inputs"]["kernel"], p["recurrent"], p["inputs"]["bias"]
        )
        state = rms_norm(hidden)
        if config.amr:
            read = np.zeros(config.embedding_size)
            if len(nodes):
                read, _ = attend(p["amr_attention"], state, nodes, np.zeros((len(nodes), 0)))
            state = state + apply_dense(p["amr_output"], read)
        cues = np.array(
            [
                (
                    has_token(j - 1, last),
                    has_token(j - 1, last) and has_token(j - 2, before),
                    any(has_token(j - gap, last) for gap in (2, 3, 4)),
                    source[j] in written,
                )
                for j in range(len(source))
            ]
        )
        for layer in range(config.attention_layers):
            read, weights = attend(p[f"attention_{layer}"], rms_norm(state), words, cues)
            inner = np.maximum(
                apply_dense(p[f"expand_{layer}"], np.hstack([rms_norm(state), read])), 0
            )
            state = state + read + apply_dense(p[f"contract_{layer}"], inner)
        *output, gate = apply_dense(p["output"], rms_norm(state))
        writing = sigmoid(gate) if config.copy else 1
        vocabulary = softmax(p["embeddings"] @ output + p["output_bias"])
        copied = weights[row["pieces"] == target].sum()
        scores.append(np.log(writing * vocabulary[target] + (1 - writing) * copied))
        scores[-1] += smoothing * (np.log(writing * vocabulary).mean() - scores[-1])
        written.append(target)
    return np.array(scores)
