"""Replays a headline to collect the model's attention, and aligns that with the article."""

from collections import defaultdict
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PyTree

from hlgen_jax.core.documents import Document
from hlgen_jax.core.explanations import Explanation
from hlgen_jax.data.records.buckets import Arrays
from hlgen_jax.data.text.vocabulary import START
from hlgen_jax.models.base.protocol import INTERMEDIATES, Batch, HeadlineModel
from hlgen_jax.models.base.tokenizer import TokenizerAdapter


def replay_headline(model: HeadlineModel, params: PyTree, batch: Batch) -> dict[str, Array]:
    """Return one article's `inspection`, and the arrays sown at each step of its `targets`."""
    apply: Any = partial(model.apply, {"params": params})
    encoded, targets = apply(batch, method="encode"), batch["targets"][0]

    def replay_step(state: PyTree, tokens: Int[Array, " 2"]) -> tuple[PyTree, dict[str, Array]]:
        (_, state), sown = apply(
            encoded, state, tokens[:1, None], method="step", mutable=INTERMEDIATES
        )
        layers = defaultdict(list)
        for path, array in jax.tree.leaves_with_path(sown):
            layers[path[-2].key].append(array.ravel())
        arrays = {name: jnp.stack(arrays).mean(0) for name, arrays in layers.items()}
        return state, {k: v[tokens[1]] if k == "copied" else v for k, v in arrays.items()}

    pairs = jnp.stack([jnp.append(START, targets[:-1]), targets], 1)
    arrays = jax.lax.scan(replay_step, apply(encoded, method="start"), pairs)[1]
    return arrays | {name: array[0] for name, array in encoded.inspection.items()}


def _make_one_hot(indices: np.ndarray, count: int) -> np.ndarray:
    return (indices[:, None] == np.arange(count)).astype(float)


def _group_words(adapter: TokenizerAdapter, ids: list[int]) -> tuple[list[str], np.ndarray]:
    """Return the words that `ids` spell, and the matrix that averages over each one's steps."""
    word_starts = [True, *adapter.mark_word_starts(ids)[1:]]
    membership = _make_one_hot(np.cumsum(word_starts) - 1, sum(word_starts)).T
    word_ids = [np.compress(mask, ids).tolist() for mask in membership]
    words = ["".join(adapter.vocabulary.decode_words(each)) for each in word_ids]
    return words, membership / membership.sum(1, keepdims=True)


def build_explanation(
    adapter: TokenizerAdapter, document: Document, row: Arrays, ids: list[int], arrays: Arrays
) -> Explanation:
    """Align the `arrays` of `replay_headline`, for the record `row` and the headline `ids`."""
    words, average = _group_words(adapter, ids)
    sentences = _make_one_hot(adapter.align_sentences(document, row), len(document.sentences))

    def align_attention(name: str, alignment: np.ndarray) -> np.ndarray | None:
        if name not in arrays or not alignment.size:
            return None
        weights = average @ arrays[name][: len(ids), : len(alignment)] @ alignment
        return weights / (weights.sum(1, keepdims=True) + 1e-12)

    on_tokens = None
    if "words" in arrays:
        token_count = sum(map(len, document.sentences))
        tokens = _make_one_hot(adapter.align_tokens(document, row), token_count)
        on_tokens = align_attention("words", tokens)
    size, edges, centrality = len(sentences), arrays.get("edges"), arrays.get("centrality")
    return Explanation(
        document,
        words,
        edges=None if edges is None else sentences.T @ edges[:size, :size] @ sentences,
        centrality=None if centrality is None else centrality[:size] @ sentences,
        on_tokens=on_tokens,
        on_sentences=align_attention("sentences", sentences),
        on_nodes=align_attention("nodes", np.eye(len(document.tree.parents))),
        copied=average @ arrays["copied"][: len(ids)] if "copied" in arrays else None,
    )
