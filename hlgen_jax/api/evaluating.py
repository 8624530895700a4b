"""`evaluate_headlines`: predictions and references to ROUGE."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hlgen_jax.api.conventions import PathLike, use_library_conventions
from hlgen_jax.config.options import COLUMN_OPTIONS, check_option_names
from hlgen_jax.core.documents import Article, Headline
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.remote import resolve_path
from hlgen_jax.data.readers import sample
from hlgen_jax.data.records.inputs import make_reader_options
from hlgen_jax.evaluation.headlines import Headlines, check_aligned, read_headlines, read_references
from hlgen_jax.evaluation.results import RougeScores
from hlgen_jax.evaluation.rouge import ItemScores, compute_rouge, score_items
from hlgen_jax.reports.items import save_items

log = logging.getLogger(__name__)

# A file or directory, or a value for each item.
Predictions = PathLike | Iterable[str | Headline | None]
References = PathLike | Sequence[os.PathLike[str]] | Iterable[str | Article | Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Evaluation(RougeScores):
    """The scores of one set of predictions. `item_scores` has each item's, in order."""

    synthetic: bool = False
    item_scores: ItemScores = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what `evaluate --json` prints."""
        values = super().to_dict()
        del values["item_scores"]
        if not self.synthetic:
            del values["synthetic"]
        return values


class _InMemoryHeadlines(Headlines):
    """Headlines that were read from no file. `path` only names them in error messages."""

    @property
    def files(self) -> list[Path]:
        return []


def _list_item_texts(name: str, item: object) -> list[str]:
    """Return the one or more headlines of an item of the argument `name`."""
    match item:
        case str() | None:
            return [item or ""]
        case Headline():
            return [item.headline or ""]
        case Article():
            return [item.headline, *item.references]
        case [*texts] if all(isinstance(text, str) for text in texts):
            return list(map(str, texts)) or [""]
    raise UserError(f"Each item of {name} must be a headline, got {item!r:.100}.")


def _collect_headlines(name: str, values: Iterable[object]) -> Headlines:
    items = list(values)
    texts = [_list_item_texts(name, item) for item in items]
    ids = [getattr(item, "id", None) for item in items]
    return _InMemoryHeadlines(
        Path(name), [t[0] for t in texts], ids, extra_references=[t[1:] for t in texts]
    )


def load_predictions(predictions: Predictions, name: str, split: str = "test") -> Headlines:
    """Read a file of predictions, or wrap a list of them, which error messages call `name`."""
    if isinstance(predictions, str | os.PathLike):
        return read_headlines(resolve_path(predictions), split)
    headlines = _collect_headlines(name, predictions)
    if any(headlines.extra_references):
        raise UserError(f"Each item of {name} must be one headline, got a list of several.")
    return headlines


def _load_references(references: References, split: str, columns: dict) -> list[Headlines]:
    items: list[Any]
    if isinstance(references, str | os.PathLike):
        items = [resolve_path(references)]
    else:
        items = list(references)
    if not items or not all(isinstance(item, os.PathLike) for item in items):
        return [_collect_headlines("references", items)]
    reader_options = make_reader_options(columns)
    return [read_references(resolve_path(path), split, reader_options) for path in items]


@use_library_conventions()
def evaluate_headlines(
    predictions: Predictions,
    references: References,
    *,
    protocol: str = "full",
    split: str = "test",
    per_item: PathLike | None = None,
    **columns: str | None,
) -> Evaluation:
    """Score `predictions` against `references` with ROUGE-1, ROUGE-2 and ROUGE-L.

    Each is a path, or a list with a value for each item. An item's reference may be a list of
    several, and `references` may be a list of `Path` objects. `split` applies to prepared records,
    and the column options `columns` to reference files. `per_item` is a JSON Lines file to write.
    """
    check_option_names(columns, COLUMN_OPTIONS)
    predicted = load_predictions(predictions, "predictions", split)
    reference_sets = _load_references(references, split, columns)
    check_aligned(predicted, reference_sets)
    item_references = [
        [text for headlines in reference_sets for text in headlines.get_references(index)]
        for index in range(len(predicted.texts))
    ]
    item_scores = score_items(predicted.texts, item_references, protocol)
    scores = compute_rouge(predicted.texts, item_references, protocol, item_scores)
    if per_item:
        inputs = [file for headlines in (predicted, *reference_sets) for file in headlines.files]
        save_items(resolve_path(per_item), inputs, predicted.ids, item_scores, protocol)
    is_synthetic = any(headlines.synthetic for headlines in reference_sets)
    if is_synthetic:
        log.warning("The references are %s.", sample.NOTICE)
    if empty_count := sum(not text.strip() for text in predicted.texts):
        log.warning("%d of the predictions are empty, and score 0.", empty_count)
    if non_ascii_count := scores.get("non_ascii_items"):
        log.warning(
            "Letters and digits outside ASCII were dropped from %d of the items, as ROUGE-1.5.5 "
            "drops them. Protocol full counts them.",
            non_ascii_count,
        )
    return Evaluation.from_dict(scores | {"synthetic": is_synthetic, "item_scores": item_scores})
