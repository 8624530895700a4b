"""Rule-based paragraph and sentence splitting for English news."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.boundaries import insert_missing_spaces, is_sentence_end
from hlgen_jax.data.text.credits import remove_credits
from hlgen_jax.data.text.lexicon import DANGLING_WORDS
from hlgen_jax.data.text.tokens import TOKENIZERS, normalise_text, tokenize_treebank

# A block whose lines are at most this long is treated as hard-wrapped: line breaks become spaces.
WRAP_WIDTH = 120
# The shortest source that ABS is trained on (Rush et al. 2015).
OPENING_TOKENS = 11

_STOP = re.compile(r"""[.!?…]["')\]]{0,3}\s+(?=["'(\[$£€]{0,3}(\w+))""")
_LAST_WORD = re.compile(r"[\w.]*$")
_TOKENISED = re.compile(r" [.,](?: |$)")


def split_paragraphs(text: str) -> Iterator[str]:
    """Yield the paragraphs of `text`, each on one line. No sentence spans two paragraphs."""
    for has_text, group in groupby((line.strip() for line in text.splitlines()), bool):
        if not has_text:
            continue
        lines = list(group)
        # A long URL cannot be wrapped, so its line length is ignored.
        is_wrapped = all(len(line) <= WRAP_WIDTH or " " not in line for line in lines)
        start = 0
        for end in range(1, len(lines) + 1):
            if end == len(lines) or not (
                is_wrapped or _continues_on_next_line(lines[end - 1], lines[end])
            ):
                yield " ".join(lines[start:end])
                start = end


def _continues_on_next_line(line: str, following: str) -> bool:
    return following[0].islower() or line[-1] == "," or line.rsplit(None, 1)[-1] in DANGLING_WORDS


def split_sentences(text: str) -> Iterator[str]:
    """Yield the sentences of normalised `text`.

    >>> list(split_sentences("Gov. Lee met U.S. envoys on Jan. 5. Talks failed."))
    ['Gov. Lee met U.S. envoys on Jan. 5.', 'Talks failed.']
    """
    is_cased = not text.islower()
    for paragraph in map(insert_missing_spaces, split_paragraphs(text)):
        start = 0
        for stop in _STOP.finditer(paragraph):
            stop_index, following = stop.start(), stop[1]
            if is_cased and following[0].islower():
                continue
            word = _LAST_WORD.findall(paragraph, max(0, stop_index - 12), stop_index)[0]
            if paragraph[stop_index] != "." or is_sentence_end(word, following):
                yield paragraph[start : stop.end()].rstrip()
                start = stop.end()
        yield paragraph[start:]


def get_opening(text: str) -> list[str]:
    """Return the fewest leading sentences of normalised `text` that have `OPENING_TOKENS` tokens.

    >>> get_opening("Fire! It began in the old mill soon after midnight. Nobody was hurt.")
    ['Fire!', 'It began in the old mill soon after midnight.']
    """
    sentences = split_sentences(text)
    if text.islower() and _TOKENISED.search(text):
        # In Gigaword's style, a period with no space before it belongs to an abbreviation.
        sentences = (
            part for line in split_paragraphs(text) for part in re.split(r"(?<= \.) ", line)
        )
    opening, token_count = [], 0
    for sentence in sentences:
        opening.append(sentence)
        token_count += len(tokenize_treebank(sentence[:1000]))
        if token_count >= OPENING_TOKENS:
            break
    return opening


def list_written_sentences(document: Document) -> list[str]:
    """Return each sentence's original text once, even if `analyse_text` split it into several."""
    pairs = pairwise(["", *document.original_sentences])
    return [sentence for previous, sentence in pairs if sentence is not previous]


def analyse_text(text: str, config: TextConfig) -> Document:
    """Split `text` into tokenised sentences, truncated to the limits in `config`.

    A sentence longer than `config.max_sentence_tokens` is split into several.
    """
    sentences: list[list[str]] = []
    written: list[str] = []
    remaining_length = config.max_tokens
    text = remove_credits(normalise_text(text))
    for sentence in get_opening(text) if config.opening_only else split_sentences(text):
        tokens = TOKENIZERS[config.preprocessing](sentence)
        for start in range(0, len(tokens), config.max_sentence_tokens):
            if remaining_length == 0 or len(sentences) == config.max_sentences:
                return Document(sentences, is_truncated=True, original_sentences=written)
            segment = tokens[start : start + config.max_sentence_tokens]
            sentences.append(segment[:remaining_length])
            written.append(sentence)
            if len(segment) > remaining_length:
                return Document(sentences, is_truncated=True, original_sentences=written)
            remaining_length -= len(segment)
    return Document(sentences, original_sentences=written)
