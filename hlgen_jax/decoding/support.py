"""Adds the support checker's probability and warning to headlines, and counts the doubtful ones."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from hlgen_jax.checking import DOUBT_THRESHOLD, SupportChecker
from hlgen_jax.core.documents import Candidate, Document
from hlgen_jax.data.text.casing import apply_model_capitals, restore_case
from hlgen_jax.data.text.facts import FactChecker
from hlgen_jax.data.text.lexicon import FUNCTION_WORDS
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.tokens import list_bare_words, normalise_text, tokenize
from hlgen_jax.data.text.vocabulary import Vocabulary
from hlgen_jax.extractive.backend import FULL_TEXT_CONFIG

_QUOTATION = re.compile(r'"([^"]+)"')


def is_doubtful(support_probability: float | None) -> bool:
    """Return whether the checker doubts a headline. It doubts none that it has not assessed."""
    return support_probability is not None and support_probability < DOUBT_THRESHOLD


def compute_doubtful_fraction(probabilities: Iterable[float | None]) -> float | None:
    """Return the doubtful fraction of the `probabilities` that are not None, if there are any."""
    flags = [is_doubtful(probability) for probability in probabilities if probability is not None]
    return round(sum(flags) / len(flags), 4) if flags else None


def _collect_quoted_words(warnings: Iterable[str]) -> set[str]:
    quotations = (quotation for warning in warnings for quotation in _QUOTATION.findall(warning))
    return set(list_bare_words(" ".join(quotations)))


def merge_warnings(warnings: tuple[str, ...], new_warning: str | None) -> tuple[str, ...]:
    """Append `new_warning`, unless `warnings` already quote every word that it quotes.

    >>> merge_warnings(('"Acme" is repeated',), 'check "acme"')
    ('"Acme" is repeated',)
    """
    if new_warning is None:
        return warnings
    quoted_words = _collect_quoted_words([new_warning])
    is_redundant = bool(quoted_words) and quoted_words <= _collect_quoted_words(warnings)
    return warnings if is_redundant else (*warnings, new_warning)


def _capitalize_only_names(words: Sequence[str], document: Document) -> list[str]:
    """Return the `words` of a headline in any case style, as `FactChecker` needs them."""
    restored = restore_case([word.lower() for word in words], document, Vocabulary([]))
    content_words = (word for word in words if word.isalpha() and word not in FUNCTION_WORDS)
    is_sentence_case = any(map(str.islower, content_words))
    return apply_model_capitals(words, restored, document) if is_sentence_case else restored


def _join_segments(document: Document) -> Document:
    """Return `document` without the splits that a model's limit made in overlong sentences."""
    sentences: list[list[str]] = []
    originals: list[str] = []
    for tokens, original in zip(document.sentences, document.original_sentences, strict=True):
        # The segments of one sentence refer to the same string object.
        if originals and originals[-1] is original:
            sentences[-1] = sentences[-1] + tokens
        else:
            sentences.append(tokens)
            originals.append(original)
    return replace(document, sentences=sentences, original_sentences=originals)


class HeadlineAssessor:
    """Assesses headlines against all of one article, of which `document` may hold only a part."""

    def __init__(self, document: Document) -> None:
        self._model_document = document

    @classmethod
    def from_text(cls, text: str) -> "HeadlineAssessor":
        """Return the assessor for an article's plain `text`."""
        return cls(analyse_text(text, FULL_TEXT_CONFIG.text))

    @cached_property
    def _document(self) -> Document:
        document = self._model_document
        if document.full_text:
            document = analyse_text(document.full_text, FULL_TEXT_CONFIG.text)
        return _join_segments(document) if document.original_sentences else document

    @cached_property
    def _checker(self) -> SupportChecker:
        return SupportChecker(self._document)

    def assess_candidate(self, candidate: Candidate, mean_log_prob: float | None) -> Candidate:
        """Return `candidate` with its `support_probability`, and a warning if it is doubtful.

        `mean_log_prob` is per token, under the model that wrote the headline, if one did.
        """
        assessment = self._checker.assess_headline(candidate.headline, mean_log_prob)
        return replace(
            candidate,
            support_probability=assessment.support_probability,
            warnings=merge_warnings(candidate.warnings, assessment.warning),
        )

    def assess_external_headline(self, headline: str) -> Candidate:
        """Return the warnings and the probability of a `headline` of unknown authorship."""
        words = _capitalize_only_names(tokenize(normalise_text(headline)), self._document)
        warnings = FactChecker(self._document).list_warnings(words)
        distinct_warnings = tuple(dict.fromkeys(warnings))
        return self.assess_candidate(Candidate(headline, 0.0, distinct_warnings), None)
