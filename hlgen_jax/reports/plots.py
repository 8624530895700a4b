"""Plots of an explanation and of a run's learning curves, and their bytes as PNG or SVG."""

import io
import json
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hlgen_jax.core.console import make_printable
from hlgen_jax.core.documents import Tree
from hlgen_jax.core.explanations import Explanation
from hlgen_jax.data.text.sentence_graphs import build_tfidf_graph

# Two dollar signs in an article must not be parsed as math.
_STYLE: dict[Any, Any] = {"text.parse_math": False, "font.size": 9, "svg.hashsalt": "hlgen"}
_COLORMAP, _MAX_COLUMNS = "Blues", 60


def _format_labels(texts: Sequence[str], max_length: int = 24) -> list[str]:
    return [
        make_printable(text[: max_length - 1] + "…" if len(text) > max_length else text)
        for text in texts
    ]


def render_image(figure: Figure, image_format: str) -> bytes:
    """Return `figure` as "png" or "svg"."""
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(content, format=image_format, dpi=120, bbox_inches="tight")
    return content.getvalue()


def _draw_graphs(explanation: Explanation) -> Figure:
    """Draw the learned graph beside the tf-idf graph (Zhang et al. 2020, Figure 2)."""
    tfidf_graph = build_tfidf_graph(explanation.document.sentences)
    graphs = {
        "Learned graph": explanation.edges,
        "tf-idf graph": tfidf_graph * (1 - np.eye(len(tfidf_graph))),
    }
    available_graphs = {title: graph for title, graph in graphs.items() if graph is not None}
    figure = Figure((4.6 * len(available_graphs), 3.8), layout="constrained")
    for axes, (title, graph) in zip(
        figure.subplots(1, len(available_graphs), squeeze=False)[0],
        available_graphs.items(),
        strict=True,
    ):
        extent = 0.5, len(graph) + 0.5, len(graph) + 0.5, 0.5
        limits = {"vmin": min(graph.min(), 0), "vmax": graph.max() or 1}
        figure.colorbar(axes.imshow(graph, _COLORMAP, extent=extent, **limits), shrink=0.8)
        axes.set(title=title, xlabel="Sentence", ylabel="Sentence")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _draw_attention(
    words: Sequence[str],
    position_labels: Sequence[str],
    weights: np.ndarray,
    copied: np.ndarray | None,
) -> Figure:
    """Draw a row for each headline word, over the positions with the most attention."""
    columns = np.sort(np.argsort(-weights.max(0), kind="stable")[:_MAX_COLUMNS])
    columns = columns[weights[:, columns].max(0) > 0]
    width = 0.17 * len(columns) + 1.5
    figure = Figure((width + 2, 1.6 + 0.26 * len(words)), layout="constrained")
    ratios = [width] if copied is None else [width, 1.2]
    axes, *extra_axes = figure.subplots(
        1, len(ratios), sharey=True, squeeze=False, width_ratios=ratios
    )[0]
    axes.imshow(weights[:, columns], _COLORMAP, vmin=0, aspect="auto")
    axes.set_xticks(
        range(len(columns)),
        _format_labels([position_labels[index] for index in columns]),
        rotation=90,
    )
    axes.set_yticks(range(len(words)), _format_labels(words))
    axes.set_title("Attention")
    for bar_axes in extra_axes:
        bar_axes.barh(range(len(words)), copied, color="#c2571a")
        bar_axes.set(title="Copied", xlim=(0, 1))
    return figure


def _walk_depth_first(tree: Tree, node: int = 0, depth: int = 0) -> Iterator[tuple[int, int]]:
    """Yield `node` and each of its descendants with its depth, in preorder."""
    yield node, depth
    for child, parent in enumerate(tree.parents):
        if parent == node:
            yield from _walk_depth_first(tree, child, depth + 1)


def _draw_tree(tree: Tree, words: Sequence[str], weights: np.ndarray | None) -> Figure:
    """Draw the AMR tree, and each headline word's attention to each node."""
    order = list(_walk_depth_first(tree))
    rows = {node: row for row, (node, _) in enumerate(order)}
    max_depth = max(depth for _, depth in order)
    ratios = [2.6 + 0.2 * max_depth] + ([] if weights is None else [0.3 * len(words) + 0.3])
    figure = Figure((sum(ratios), 1.2 + 0.22 * len(order)), layout="constrained")
    axes, *extra_axes = figure.subplots(1, len(ratios), squeeze=False, width_ratios=ratios)[0]
    for row, (node, depth) in enumerate(order):
        label = f"{tree.roles[node]} {tree.concepts[node]}" if depth else tree.concepts[node]
        axes.text(depth, row, _format_labels([label], 34)[0], va="center")
        if row % 2:
            axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", linewidth=0)
        if depth:
            corner = (
                [depth - 0.7, depth - 0.7, depth - 0.1],
                [rows[tree.parents[node]] + 0.4, row, row],
            )
            axes.plot(*corner, color="#999", linewidth=0.8)
    axes.set(xlim=(0, max_depth + 13), ylim=(len(order) - 0.5, -0.5))
    axes.axis("off")
    for heatmap_axes in extra_axes:
        assert weights is not None
        heatmap_axes.imshow(weights.T[list(rows)], _COLORMAP, vmin=0, aspect="auto")
        heatmap_axes.set_xticks(range(len(words)), _format_labels(words), rotation=90)
        heatmap_axes.set_yticks([])
        heatmap_axes.xaxis.tick_top()
    return figure


def draw_plots(explanation: Explanation) -> dict[str, Figure]:
    """Draw those of "graphs", "words", "sentences" and "tree" that the model has."""
    document, words = explanation.document, explanation.words
    with matplotlib.rc_context(_STYLE):
        plots = {"graphs": _draw_graphs(explanation)}
        if explanation.on_tokens is not None:
            tokens = list(chain.from_iterable(document.sentences))
            plots["words"] = _draw_attention(
                words, tokens, explanation.on_tokens, explanation.copied
            )
        if explanation.on_sentences is not None:
            sentence_labels = [
                f"{n}. {' '.join(sentence[:6])}" for n, sentence in enumerate(document.sentences, 1)
            ]
            plots["sentences"] = _draw_attention(
                words, sentence_labels, explanation.on_sentences, None
            )
        if document.tree.concepts:
            plots["tree"] = _draw_tree(document.tree, words, explanation.on_nodes)
    return plots


def draw_learning_curves(metrics: Path) -> Figure:
    """Draw the losses, the learning rate, and any metrics of the sentence graph."""
    lines = list(map(json.loads, metrics.read_text().splitlines()))
    panels = {
        "Loss for each token": ("loss", "valid_loss"),
        "Learning rate": ("learning_rate",),
        "Sentence graph": ("edge_density", "neighbour_share", "sentence_spread"),
    }
    panels = {title: keys for title, keys in panels.items() if any(keys[0] in x for x in lines)}
    with matplotlib.rc_context(_STYLE):
        figure = Figure((4 * len(panels), 3), layout="constrained")
        for axes, (title, keys) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            for key in keys:
                points = np.array([(x["step"], x[key]) for x in lines if key in x]).reshape(-1, 2)
                axes.plot(
                    *points.T, marker="o" if len(points) < 40 else "", markersize=3, label=key
                )
            axes.set(title=title, xlabel="Step")
            axes.legend(frameon=False)
    return figure
