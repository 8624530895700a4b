"""Text normalisation and word-level tokenizers."""

import re
import unicodedata

from hlgen_jax.data.text.lexicon import MONTHS, TITLES

UNKNOWN = "<unk>"

# Treebank escapes and the spellings of the unknown word, as used in pre-tokenised corpora.
_ESCAPES = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
_ESCAPES |= {"unk": UNKNOWN, UNKNOWN: UNKNOWN, "``": '"', "''": '"', "--": "—"}
_ESCAPE = re.compile(r"-[lrLR][rscRSC][bB]-|<unk>|<UNK>|UNK(?<!\wUNK)\b|``|''|--")
_QUOTES = {"’": "'", "‘": "'", "“": '"', "”": '"'}
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1b\x7f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufeff]"
)

_LONG_MARK_RUN = re.compile(r"([^\w\s]{64})[^\w\s]+")
BARE_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(
    rf"""
      (?:[^\W\d_]\.){{2,}}(?:-\w+)*                                    # U.S., U.S.-led
    | (?=\w{{1,6}}\.)(?:(?i:{"|".join(sorted(TITLES | MONTHS))})|[A-Z])\.  # Gov., Jan., W.
    | \w+(?:(?:[-/&]|'(?![sS]\b)|(?<=\d)[.,:](?=\d))\w+)*              # co-op, won't, 1,000.5
    | '[sS]\b
    | {UNKNOWN}
    | \S
    """,
    re.VERBOSE,
)
# Penn Treebank tokenization, where `#` counts as a digit. Only the final period is split off.
_CLITIC = r"'(?:s|re|ve|ll|d|m)\b"
_TREEBANK_TOKEN = re.compile(
    rf"""
      (?:[^\W\d_]\.){{2,}}(?:-[\w\#]+)*
    | \w+?(?=n't\b) | n't\b | {_CLITIC}
    | [\w\#]+(?:(?:[-/&]|\.|(?!{_CLITIC})'|(?<=[\d\#])[,:](?=[\d\#]))[\w\#]+)*(?:\.(?=[\s,]))?
    | {UNKNOWN}
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")


def compose_accents(text: str) -> str:
    """Return `text` in Unicode's NFC form."""
    # Composing takes time that is quadratic in a run of combining marks, so runs are bounded.
    return (
        unicodedata.normalize("NFC", _LONG_MARK_RUN.sub(r"\1", text))
        if not text.isascii()
        else text
    )


def normalise_text(text: str) -> str:
    """Normalise accents, quotation marks and Treebank escapes, and remove invisible characters."""
    text = _INVISIBLE.sub("", compose_accents(text))
    for curly, straight in _QUOTES.items():
        text = text.replace(curly, straight)
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0].lower()], text)


def tokenize(text: str) -> list[str]:
    """Split normalised `text` into tokens, preserving case.

    >>> tokenize("Gov. Lee's U.S. co-op won't pay $1,000.50.")
    ['Gov.', 'Lee', "'s", 'U.S.', 'co-op', "won't", 'pay', '$', '1,000.50', '.']
    """
    return _TOKEN.findall(text)


def tokenize_treebank(sentence: str) -> list[str]:
    """Split one normalised `sentence` into tokens in the style of Gigaword and DUC.

    >>> tokenize_treebank("Acme Corp. won't pay $1,000.50 or #.## pct.")
    ['Acme', 'Corp.', 'wo', "n't", 'pay', '$', '1,000.50', 'or', '#.##', 'pct', '.']
    """
    return _TREEBANK_TOKEN.findall(sentence.strip())


TOKENIZERS = {"plain": tokenize, "paper": tokenize_treebank}


def mask_digits(token: str) -> str:
    """Replace each digit of `token` with `#` (Takase et al. 2016, Section 4)."""
    return token if token.isalpha() else _DIGIT.sub("#", token)


def is_word(token: str) -> bool:
    """Return whether `token` is a word or a number, as opposed to punctuation or a placeholder."""
    return token[0].isalnum()


def is_word_or_mask(token: str) -> bool:
    """Return whether `token` is a word, a number, or a number with masked digits."""
    return is_word(token.replace("#", "0"))


def list_bare_words(text: str) -> list[str]:
    """Return the lower-cased runs of letters and digits, to compare texts without punctuation."""
    return BARE_WORD.findall(compose_accents(text.lower()))
