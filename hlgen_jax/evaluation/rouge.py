"""ROUGE-1, ROUGE-2 and ROUGE-L under a named protocol."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import groupby
from operator import itemgetter
from types import SimpleNamespace
from typing import Any

import numpy as np
from jaxtyping import Float

from hlgen_jax.core.errors import UserError
from hlgen_jax.data.text.tokens import compose_accents, list_bare_words
from hlgen_jax.evaluation.intervals import compute_bootstrap_interval

METRICS = ("rouge1", "rouge2", "rougeL")
MEASURES = ("recall", "precision", "f1")
_round_to_five_digits = partial(round, ndigits=5)

ItemScores = Float[np.ndarray, "item metric measure"]


@dataclass(frozen=True)
class Protocol:
    """ROUGE settings. With `emulates_perl`, scores are computed as in ROUGE-1.5.5.

    `word_limit` truncates predictions, and `byte_limit` truncates predictions and references.
    """

    emulates_perl: bool = False
    byte_limit: int | None = None
    word_limit: int | None = None

    def truncate(self, text: str) -> str:
        """Return the prefix of the prediction `text` that is scored."""
        if self.word_limit:
            text = " ".join(text.split()[: self.word_limit])
        if self.byte_limit:
            text = text.encode(errors="replace")[: self.byte_limit].decode(errors="ignore")
        return text


PROTOCOLS = {
    "full": Protocol(),
    "duc": Protocol(emulates_perl=True, byte_limit=75),
    "gigaword": Protocol(emulates_perl=True, word_limit=8),
}


# Imports are deferred: they take a second, and a training worker may lack the packages.
@cache
def _create_scorer() -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    # Its inputs are tuples of tokens already.
    return RougeScorer(METRICS, tokenizer=SimpleNamespace(tokenize=tuple))


@cache
def _create_stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    stem = PorterStemmer().stem
    return lru_cache(2**16)(lambda word: stem(word) if len(word) > 3 else word)


@lru_cache(2**16)
def _count_pattern_matches(
    prediction: tuple[str, ...], reference: tuple[str, ...]
) -> tuple[int, ...]:
    scores = _create_scorer().score(reference, prediction)
    unit_counts = zip(METRICS, _count_units(prediction), strict=True)
    return tuple(round(scores[metric].precision * count) for metric, count in unit_counts)


def _count_units(words: Sequence[str]) -> tuple[int, int, int]:
    """Return how many unigrams, bigrams and LCS tokens of `words` can match."""
    return len(words), max(len(words) - 1, 0), len(words)


def _count_matches(prediction: list[str], reference: list[str]) -> tuple[int, ...]:
    """Return rouge-score's match count for each metric.

    The counts depend only on the order of the common words and the gaps between them. Headlines
    are short, so that pattern is usually in the cache.
    """
    common_words = set(prediction).intersection(reference)
    if len(common_words) < 2 and not any(
        prediction.count(word) > 1 and reference.count(word) > 1 for word in common_words
    ):
        return len(common_words), 0, len(common_words)
    matched_words = filter(common_words.__contains__, prediction)
    word_ids = {word: str(index) for index, word in enumerate(matched_words)}

    def encode_pattern(words: list[str], gap: str) -> tuple[str, ...]:
        symbols = [word_ids.get(word, gap) for word in words]
        pairs = zip([gap, *symbols], symbols, strict=False)
        return tuple([symbol for previous, symbol in pairs if not previous == symbol == gap])

    return _count_pattern_matches(
        encode_pattern(prediction, "prediction_gap"), encode_pattern(reference, "reference_gap")
    )


@lru_cache(2**16)
def _compute_measures(
    match_count: int,
    reference_count: int,
    prediction_count: int,
    round_value: Callable[[float], float] = float,
) -> tuple[float, ...]:
    """Return recall, precision and F1."""
    if not match_count:
        return 0.0, 0.0, 0.0
    recall = round_value(match_count / reference_count)
    precision = round_value(match_count / prediction_count)
    return recall, precision, round_value(2 * precision * recall / (precision + recall or 1))


def _is_word_character(character: str) -> bool:
    is_variation_selector = "\ufe00" <= character <= "\ufe0f"
    return unicodedata.category(character)[0] in "LNM" and not is_variation_selector


def _split_words(text: str) -> list[str]:
    """Return the lower-case words with their combining marks, such as Devanagari's vowel signs."""
    if text.isascii():
        return list_bare_words(text)
    runs = groupby(compose_accents(text.lower()), _is_word_character)
    return ["".join(characters) for is_word, characters in runs if is_word]


def _score_best_reference(prediction: str, references: Sequence[str]) -> Sequence[Sequence[float]]:
    """Return each metric's measures against the reference with the highest F1.

    This equals rouge-score on ASCII text, and also counts the other letters, which that drops.
    """
    stem_word = _create_stemmer()
    predicted_words = list(map(stem_word, _split_words(prediction)))
    scores = []
    for reference in references:
        words = list(map(stem_word, _split_words(reference)))
        matches = _count_matches(predicted_words, words)
        counts = matches, _count_units(words), _count_units(predicted_words)
        scores.append(list(map(_compute_measures, *counts)))
    if len(scores) == 1:
        return scores[0]
    return [max(measures, key=itemgetter(2)) for measures in zip(*scores, strict=True)]


def _score_pooled_references(
    prediction: list[str], references: list[list[str]]
) -> Sequence[Sequence[float]]:
    """Return ROUGE-1.5.5's measures: counts summed over `references`, rounded to five digits."""
    rows = [
        (*_count_matches(prediction, words), *_count_units(words), *_count_units(prediction))
        for words in references
    ]
    totals = [sum(column) for column in zip(*rows, strict=True)]
    metric_counts = zip(totals[:3], totals[3:6], totals[6:], strict=True)
    return [
        _compute_measures(*counts, round_value=_round_to_five_digits) for counts in metric_counts
    ]


def get_protocol(name: str) -> Protocol:
    """Return `PROTOCOLS[name]`, or raise `UserError` with the valid names."""
    if name not in PROTOCOLS:
        raise UserError(f"No protocol {name}: choose from {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]


def score_items(
    predictions: Sequence[str], references: Sequence[Sequence[str]], protocol: str = "full"
) -> ItemScores:
    """Return each item's `METRICS` by `MEASURES`, from 0 to 100. Item i has `references[i]`."""
    settings = get_protocol(protocol)
    pairs = zip(predictions, references, strict=True)
    if not settings.emulates_perl:
        return 100 * np.array([_score_best_reference(*pair) for pair in pairs])
    from hlgen_jax.evaluation.rouge155 import split_words

    return 100 * np.array(
        [
            _score_pooled_references(
                split_words(settings.truncate(prediction)),
                [split_words(text, settings.byte_limit) for text in item_references],
            )
            for prediction, item_references in pairs
        ]
    )


def label_scores(values: np.ndarray, digits: int = 4) -> dict[str, dict[str, Any]]:
    """Convert an array with leading axes (metric, measure) to nested dictionaries."""
    rows = zip(METRICS, values.round(digits).tolist(), strict=True)
    return {metric: dict(zip(MEASURES, row, strict=True)) for metric, row in rows}


def compute_rouge(
    predictions: Sequence[str],
    references: Sequence[Sequence[str]],
    protocol: str = "full",
    items: ItemScores | None = None,
) -> dict[str, Any]:
    """Return mean scores and 95% intervals. `items` is a precomputed `score_items` result.

    >>> compute_rouge(["Talks fail"], [["Peace talks failed again"]])["rouge1"]
    {'recall': 50.0, 'precision': 100.0, 'f1': 66.6667}
    """
    items = score_items(predictions, references, protocol) if items is None else items
    settings = get_protocol(protocol)
    intervals = compute_bootstrap_interval(items.reshape(len(items), -1))
    word_counts = [len(settings.truncate(prediction).split()) for prediction in predictions]
    scores = {
        "protocol": protocol,
        "count": len(items),
        **label_scores(items.mean(0)),
        "intervals": label_scores(intervals.reshape(*items.shape[1:], 2)),
        "mean_words": round(float(np.mean(word_counts)), 2),
    }
    if settings.emulates_perl:
        pairs = zip(predictions, references, strict=True)
        texts = ("".join([prediction, *item_references]) for prediction, item_references in pairs)
        scores["non_ascii_items"] = sum(
            not "".join(list_bare_words(text)).isascii() for text in texts
        )
    return scores


def format_scores(scores: dict[str, Any]) -> list[str]:
    """Return one line for F1 and one for recall: ROUGE-1, 2 and L with their intervals."""

    def format_cell(metric: str, measure: str) -> str:
        low, high = scores["intervals"][metric][measure]
        return f"{scores[metric][measure]:6.2f} [{low:5.2f}, {high:5.2f}]"

    f1, recall = (
        " /".join(format_cell(metric, measure) for metric in METRICS)
        for measure in ("f1", "recall")
    )
    return [f"F1    {f1}   {scores['mean_words']:.1f} words", f"recall{recall}"]
