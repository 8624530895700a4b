"""The equations of Takase et al. 2016 for one sentence, in plain float64 NumPy."""

import numpy as np

from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Document, Tree
from hlgen_jax.data.records.features import FEATURES
from hlgen_jax.data.text.vocabulary import START
from tests.reference import sigmoid, softmax


def sample_tree(rng, size, reach, concepts=20, roles=6):
    """A record's tree columns. A node's parent is among the `reach` after its elder's."""
    parents = [-1]
    for node in range(1, size):
        parents.append(int(rng.integers(max(parents[-1], 0), min(node, parents[-1] + 1 + reach))))
    parents = parents[:size]
    tree = Tree(["x"] * size, ["x"] * size, parents)
    levels = FEATURES["tree"].extract(Document([], tree=tree), TextConfig())[3]
    return {
        "concepts": rng.integers(4, concepts, size),
        "roles": rng.integers(1, roles, size),
        "parents": np.array(parents, int),
        "level_sizes": np.array(levels, int),
    }


def run_tree_lstm(p, labels, parents):
    """Eq. 7-13 by recursion: a_j for each node."""
    (w_i, w_o, w_u, w_f), (b_i, b_o, b_u, b_f) = (np.split(p[n], 4, -1) for n in ("labels", "bias"))
    u_i, u_o, u_u = np.split(p["summed"], 3, -1)
    states = np.zeros((len(parents), len(b_i)))

    def visit(j):
        x, children = labels[j], [visit(k) for k in np.flatnonzero(parents == j)]
        h = sum((a for a, _ in children), np.zeros(len(b_i)))
        c = sigmoid(x @ w_i + h @ u_i + b_i) * np.tanh(x @ w_u + h @ u_u + b_u)
        c = c + sum(sigmoid(x @ w_f + a @ p["forget"] + b_f) * c_k for a, c_k in children)
        states[j] = sigmoid(x @ w_o + h @ u_o + b_o) * np.tanh(c)
        return states[j], c

    if len(parents):
        visit(0)
    return states


def score_abs(p, config, row):
    """log p(y_i+1 | X, Y_C,i) for each target and the end token (Eq. 3-6, 14 and 15)."""
    x, q = p["source_embeddings"][row["words"]], config.window
    smooth = np.array([x[max(0, i - q) : i + q + 1].sum(0) / (2 * q + 1) for i in range(len(x))])
    with_amr = config.amr != "off" and len(row["parents"])
    if with_amr:
        labels = np.hstack([p["amr_concepts"][row["concepts"]], p["amr_roles"][row["roles"]]])
        a = run_tree_lstm(p["amr_tree"], labels, row["parents"])

    def apply_dense(name, vector):
        return vector @ p[name]["kernel"] + p[name]["bias"]

    o, o_prime = np.split(p["output_kernel"], [config.hidden_size])
    written, scores = [START] * config.context, []
    for target in row["terminated_target"]:
        y, y_prime = (
            p[f"{name}_embeddings"][written[-config.context :]].ravel()
            for name in ("context", "query")
        )
        total = np.tanh(apply_dense("hidden", y)) @ o + p["output_bias"]
        total = total + softmax(x @ apply_dense("query", y_prime)) @ smooth @ o_prime
        if with_amr:
            read = (
                a[0] if config.amr == "root" else softmax(a @ apply_dense("amr_query", y_prime)) @ a
            )
            total = total + read @ p["amr_output_kernel"] + p["amr_output_bias"]
        scores.append(np.log(softmax(total)[target]))
        written.append(target)
    return np.array(scores)
