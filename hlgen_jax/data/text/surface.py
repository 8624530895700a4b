"""Detokenization of a headline: spacing, and restoring masked numbers from the article."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from jaxtyping import Int

from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.lexicon import make_word_set
from hlgen_jax.data.text.tokens import is_word_or_mask, mask_digits, tokenize
from hlgen_jax.data.text.vocabulary import SPECIALS, Vocabulary

NO_SPACE_BEFORE = make_word_set(", : ; . ? ! % 's n't 're 've 'll 'd 'm")
NO_SPACE_AFTER = frozenset("$£€¥")
STANDALONE_SYMBOLS = frozenset("&-–—")
# The search cannot balance quotation marks and brackets, so it never generates them.
QUOTES_AND_BRACKETS = frozenset("\"'`()[]{}<>")


def measure_token_lengths(vocabulary: Vocabulary) -> Int[np.ndarray, "vocab 2"]:
    """Return the numbers of words and characters (with spaces) that each token contributes."""
    rows = [(0, 0)] * len(SPECIALS)
    for text, ends_word in vocabulary.list_entries()[len(SPECIALS) :]:
        adds_space = ends_word and text.lower() not in NO_SPACE_BEFORE
        counts_as_word = not text or is_word_or_mask(text) or text in STANDALONE_SYMBOLS
        rows.append((adds_space and counts_as_word, len(text) + adds_space))
    return np.array(rows, np.int32)


def get_number_masks(document: Document) -> set[str]:
    """Return the masked form of each number in `document`."""
    tokens = chain.from_iterable(document.sentences)
    return {mask_digits(token) for token in tokens if _is_number(token)}


def _is_number(token: str) -> bool:
    return "#" not in token and mask_digits(token) != token


def restore_numbers(tokens: Sequence[str], document: Document) -> list[str]:
    """Replace each masked token with a number from `document` that has the same mask.

    Among several, the first with the most matching neighbouring tokens is chosen.

    >>> article = Document([["On", "May", "12", "sales", "rose", "27", "pct"]])
    >>> restore_numbers(["sales", "up", "##", "pct"], article)
    ['sales', 'up', '27', 'pct']
    """
    restored = list(tokens)
    source = ["", *chain.from_iterable(document.sentences), ""]
    padded = ["<s>", *map(str.lower, tokens), "</s>"]
    for position, token in enumerate(tokens):
        if "#" not in token:
            continue
        before, mask, after = padded[position : position + 3]
        scores = {
            # The token after a number is usually its unit, so it has twice the weight.
            index: 2 * (source[index + 1].lower() == after) + (source[index - 1].lower() == before)
            for index, candidate in enumerate(source)
            if _is_number(candidate) and mask_digits(candidate).lower() == mask
        }
        restored[position] = source[max(scores, key=scores.__getitem__)]
    return restored


def respace_text(text: str, words: Sequence[str]) -> str:
    """Join `words`, which replace the last tokens of `text`, with the spacing of `text`.

    >>> respace_text("update: amazon.com up .5 pct", ["Amazon", ".", "Com", "up", ".", "5", "pct"])
    'Amazon.com up .5 pct'
    """
    tokens = tokenize(text)
    padded_words = [""] * (len(tokens) - len(words)) + list(words)
    result = ""
    for token, word in zip(tokens, padded_words, strict=True):
        gap, _, text = text.partition(token)
        # The period in amazon.com ends no sentence, so the token after it keeps its case.
        follows_inner_period = result[-1:] + gap == "."
        result += gap + (token if follows_inner_period and not word.isupper() else word)
    return result.lstrip()


def render_headline(words: Sequence[str]) -> str:
    """Join `words` into a headline, which is never longer than `" ".join(words)`.

    >>> render_headline(["Bid", "for", "ACME", "'s", "unit", "tops", "$", "5", "in", "U.S.", "."])
    "Bid for ACME's unit tops $5 in U.S."
    """
    text = ""
    for word in words:
        if text and word.lower() not in NO_SPACE_BEFORE and text[-1] not in NO_SPACE_AFTER:
            text += " "
        if not (word == "." and text.endswith(".")):
            text += word
    return text
