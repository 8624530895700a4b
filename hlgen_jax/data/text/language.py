"""Whether a text is in a language that a model was trained on.

A run records no language, so its languages are inferred from its vocabularies.
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from threading import Lock
from typing import Any

from hlgen_jax.data.text.lexicon import make_word_set
from hlgen_jax.data.text.vocabulary import Vocabularies, Vocabulary

ENGLISH = "en"
# The classifier's code for numbers, identifiers and markup.
_NO_LANGUAGE = "zxx"
# Varieties that the classifier confuses with their standard language.
_STANDARD_LANGUAGES = {"pcm": ENGLISH, "wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar"}
# Frequent in English news, and rare in any other language.
_ENGLISH_MARKERS = make_word_set("""
    the of and with that from said says its has have had been were which their they this would
    after about it who but not there when than more could what vs cts dlrs mln pct shr
""")
# A text is English, and needs no classifier, if markers hold this fraction of its letters. With
# several distinct markers, half of it is enough.
_MIN_MARKER_FRACTION, _SEVERAL_MARKERS = 0.08, 3
_SAMPLE_CHARACTERS = 1000
# In a text of at most this many words, all capitalised, names would decide the language.
_MAX_TITLE_CASE_WORDS = 10
# A text is rejected only if the model's languages together have less than this probability.
_MAX_REJECTED_PROBABILITY = 0.01
_MIN_PROBABILITY = 0.3
# A vocabulary's main language is that of this many of its most frequent words.
_MAIN_LANGUAGE_WORDS = 300
# A run also knows a text's language if its frequent words include this fraction of the text's.
_FREQUENT_WORDS, _MIN_COVERAGE = 5000, 0.4

_ADDRESS = re.compile(r"\d|@|://|www\.|<unk>|#")
_PUNCTUATION = "\"'.,;:!?()[]«»—–-"
_classifier_lock = Lock()


@cache
def _load_classifier() -> Any:
    """Return py3langid's classifier. It is loaded on first use, which takes half a second."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _split_words(text: str) -> list[str]:
    """Return the words at the start of `text`, without numbers and addresses."""
    chunks = (chunk.strip(_PUNCTUATION) for chunk in text[:_SAMPLE_CHARACTERS].split())
    # Chinese and Japanese have numbers inside a run of text with no spaces.
    kept = (chunk for chunk in chunks if not (chunk.isascii() and _ADDRESS.search(chunk)))
    return [chunk for chunk in kept if any(map(str.isalpha, chunk))]


def _is_plainly_english(words: Sequence[str]) -> bool:
    """Return whether English markers are frequent. Capitalised ones may belong to a title."""
    markers = [word for word in words if word in _ENGLISH_MARKERS]
    min_fraction = _MIN_MARKER_FRACTION / (2 if len(set(markers)) >= _SEVERAL_MARKERS else 1)
    byte_count = len("".join(words).encode(errors="replace"))
    return sum(map(len, markers)) >= min_fraction * byte_count


def _classify_words(words: Sequence[str]) -> dict[str, float]:
    """Return the probability of each language."""
    with _classifier_lock:
        classifier = _load_classifier()
    probabilities: dict[str, float] = {}
    for code, probability in classifier.rank(" ".join(words)):
        language = _STANDARD_LANGUAGES.get(code, code)
        probabilities[language] = probabilities.get(language, 0.0) + probability
    return probabilities


def _identify_vocabulary_language(words: Sequence[str]) -> str:
    """Return the main language of `words`, the most frequent first. The default is English."""
    frequent = [word.lower() for word in words[:_MAIN_LANGUAGE_WORDS]]
    if {"the", "of", "and"} <= set(frequent[:50]):
        return ENGLISH
    probabilities = _classify_words(_split_words(" ".join(frequent)))
    language = max(probabilities, key=probabilities.__getitem__)
    return language if probabilities[language] > 0.5 and language != _NO_LANGUAGE else ENGLISH


class LanguageCheck:
    """Accepts the languages of a run's vocabularies, or English if there are none."""

    def __init__(self, vocabularies: Vocabularies) -> None:
        self._vocabularies = vocabularies

    @cached_property
    def _frequent_word_set(self) -> frozenset[str]:
        source = self._vocabularies.get("source", Vocabulary([]))
        return frozenset(map(str.lower, source.list_frequent_words(_FREQUENT_WORDS)))

    @cached_property
    def languages(self) -> list[str]:
        """The ISO 639 codes of the main languages of the training data and a pretrained model."""
        word_lists = [
            vocabulary.list_frequent_words(_FREQUENT_WORDS)
            for name, vocabulary in self._vocabularies.items()
            if name == "source" or vocabulary.is_pretrained
        ]
        languages = {_identify_vocabulary_language(words) for words in word_lists if words}
        return sorted(languages or {ENGLISH})

    def find_unsupported_language(self, text: str) -> str | None:
        """Return the ISO 639 code of normalised `text`, if the model was not trained on it."""
        words = _split_words(text.lower() if text.isupper() else text)
        if not words or (ENGLISH in self.languages and _is_plainly_english(words)):
            return None
        # Names say nothing of the language around them, so both readings must agree.
        common_words = [word for word in words if not word[0].isupper()]
        if not common_words and len(words) <= _MAX_TITLE_CASE_WORDS:
            return None
        if self._are_frequent_in_training(common_words):
            return None
        language = self._classify_as_unsupported(words)
        if language and common_words and not self._classify_as_unsupported(common_words):
            return None
        return language

    def _are_frequent_in_training(self, words: Sequence[str]) -> bool:
        """Return whether `words` are frequent in training, as those of a second language are."""
        # Many short words, such as "in" and "de", belong to several languages.
        distinct = {word for word in words if len(word) > 3}
        known_count = len(distinct & self._frequent_word_set)
        return known_count >= max(4, _MIN_COVERAGE * len(distinct))

    def _classify_as_unsupported(self, words: Sequence[str]) -> str | None:
        probabilities = _classify_words(words)
        language = max(probabilities, key=probabilities.__getitem__)
        supported = sum(probabilities[code] for code in self.languages)
        is_confident = probabilities[language] >= _MIN_PROBABILITY and language != _NO_LANGUAGE
        return language if is_confident and supported < _MAX_REJECTED_PROBABILITY else None
