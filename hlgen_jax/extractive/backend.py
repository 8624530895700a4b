"""The generation backend that returns the top-rated sentences, truncated to the length limits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hlgen_jax.config import DecodeConfig, Experiment, TextConfig
from hlgen_jax.core.documents import Candidate, Document
from hlgen_jax.core.explanations import Explanation
from hlgen_jax.core.programs import ProgramCache
from hlgen_jax.data.text.casing import apply_case_style
from hlgen_jax.data.text.lexicon import DANGLING_WORDS
from hlgen_jax.data.text.terms import count_terms, list_terms
from hlgen_jax.data.text.tokens import UNKNOWN, is_word
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.extractive.methods import Method

_MAX_SENTENCE_LENGTH = 512
# The largest input limits that `TextConfig` accepts.
FULL_TEXT_CONFIG = Experiment(
    text=TextConfig(max_tokens=8192, max_sentences=1024, max_sentence_tokens=_MAX_SENTENCE_LENGTH)
)

# The placeholders for a rare word or a number in masked text. #MeToo, #1 and C# are words.
_PLACEHOLDER = re.compile(rf"{UNKNOWN}|##|(?<!\w)#(?!\w)")
_EDGE_PUNCTUATION = ",;:-–—&(\"'"


def _can_end_headline(word: str) -> bool:
    return (
        any(map(str.isalnum, word)) and word.lower().strip(_EDGE_PUNCTUATION) not in DANGLING_WORDS
    )


def shorten_sentence(sentence: str, config: DecodeConfig) -> str:
    """Truncate `sentence` between words to the limits in `config`, without a dangling last word.

    Return "" if the result is too short to be a headline.
    """
    words = [word for word in sentence.split() if not _PLACEHOLDER.search(word)]
    prefix = config.truncate_words(words, _MAX_SENTENCE_LENGTH)
    if len(prefix) < len(words):
        while prefix and not _can_end_headline(prefix[-1]):
            prefix.pop()
        if prefix:
            prefix[-1] = prefix[-1].rstrip(",;:")
    is_valid = config.has_enough_words(len(prefix)) and any(map(_can_end_headline, prefix))
    return " ".join(prefix) if is_valid else ""


@dataclass
class ExtractiveBackend:
    """A `GenerationBackend` for one extractive `method`, whose ratings are the scores."""

    method: Method
    identity: str
    programs: ProgramCache = field(default_factory=ProgramCache)
    vocabularies: Vocabularies = field(default_factory=dict)

    def generate_candidates(
        self, documents: Sequence[Document], config: DecodeConfig
    ) -> list[list[Candidate]]:
        """Return each document's candidates, best first. Ties go to the earlier sentence."""
        return [self._select_candidates(document, config) for document in documents]

    def explain(
        self, document: Document, config: DecodeConfig
    ) -> tuple[list[Candidate], Explanation]:
        """Return the candidates, and an explanation whose centrality is the sentence ratings."""
        centrality = np.zeros(len(document.sentences))
        np.put(centrality, *self._rate_sentences(document))
        return self._select_candidates(document, config), Explanation(
            document, centrality=centrality
        )

    def list_warm_up_shapes(self, config: DecodeConfig) -> list[tuple[int, int]]:
        """Return one shape: nothing is compiled, and one article loads all dependencies."""
        return [(50, 1)]

    def _rate_sentences(self, document: Document) -> tuple[list[int], np.ndarray]:
        """Return the indices of the sentences that contain a word, and their ratings."""
        sentences = document.sentences
        indices = [index for index, tokens in enumerate(sentences) if any(map(is_word, tokens))]
        term_counts = count_terms(list_terms([sentences[index] for index in indices]))
        return indices, self.method(term_counts)

    def _select_candidates(self, document: Document, config: DecodeConfig) -> list[Candidate]:
        sentence_indices, ratings = self._rate_sentences(document)
        headline_scores: dict[str, float] = {}
        for index in np.argsort(-ratings.round(9), kind="stable"):
            sentence = document.original_sentences[sentence_indices[index]]
            if config.case != "auto":
                sentence = " ".join(apply_case_style(sentence.split(), config.case))
            if headline := shorten_sentence(sentence, config):
                headline_scores.setdefault(headline, round(float(ratings[index]), 4))
            if len(headline_scores) == config.candidates:
                break
        return [Candidate(headline, score) for headline, score in headline_scores.items()]
