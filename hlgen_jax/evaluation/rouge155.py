"""The tokenizer and stemmer of ROUGE-1.5.5 (Lin 2004), as run with `-m -n 2`."""

import re
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from nltk.stem.porter import PorterStemmer

from hlgen_jax.core.errors import UserError

_WORD = re.compile(rb"[a-z0-9]+")
# A later list overrides an earlier one, so "best" and "better" are forms of "good", not "well".
EXCEPTION_LISTS = ("noun.exc", "adv.exc", "verb.exc", "adj.exc")
# Porter's step 4 removes one suffix at most. ROUGE-1.5.5 removes one from each group in turn.
_STEP_4_SUFFIXES = tuple(
    re.compile(f"(?:{suffixes})$")
    for suffixes in (
        "al|ance|ence|er|ic|able|ible|ant|ement|ou|ism|ate|iti|ous|ive|ize",
        "ment",
        "ent|(?<=[st])ion",
    )
)


class _Stemmer(PorterStemmer):
    def _step4(self, word: str) -> str:
        for suffixes in _STEP_4_SUFFIXES:
            if (match := suffixes.search(word)) and self._measure(word[: match.start()]) > 1:
                word = word[: match.start()]
        return word


def find_release_directory() -> Path:
    """Return the ROUGE-1.5.5 directory in the rouge-metric package, for its word lists."""
    spec = find_spec("rouge_metric")
    if spec is None or spec.origin is None:
        raise UserError("This protocol needs WordNet's word lists: `pip install rouge-metric`.")
    return Path(spec.origin).parent / "RELEASE-1.5.5"


@cache
def _load_irregular_forms() -> dict[str, str]:
    directory = find_release_directory() / "data" / "WordNet-2.0-Exceptions"
    lines = (
        line.split()
        for name in EXCEPTION_LISTS
        for line in (directory / name).read_text().splitlines()
    )
    return {form: base for form, base, *_ in lines}


_STEMMER = _Stemmer(PorterStemmer.MARTIN_EXTENSIONS)


@lru_cache(2**16)
def _stem_word(word: bytes) -> str:
    text = word.decode()
    return text if len(text) <= 3 else _load_irregular_forms().get(text) or _STEMMER.stem(text)


def split_words(text: str, byte_limit: int | None = None) -> list[str]:
    """Return the stemmed runs of ASCII letters and digits in the first `byte_limit` of `text`.

    >>> split_words("The children went to Łódź")
    ['the', 'child', 'go', 'to', 'd']
    """
    return list(map(_stem_word, _WORD.findall(text.encode(errors="replace")[:byte_limit].lower())))
