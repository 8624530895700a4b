"""`SupportChecker`, which applies the shipped network to the headlines of one article."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from hlgen_jax.checking.alignment import ArticleIndex
from hlgen_jax.checking.counts import CountTable
from hlgen_jax.checking.features import AlignedHeadline
from hlgen_jax.checking.messages import describe_doubt
from hlgen_jax.checking.network import SupportNetwork
from hlgen_jax.checking.words import WordAnalyser, tokenize_headline
from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.tokens import normalise_text

COUNTS_PATH = Path(__file__).with_name("counts.npz")
NETWORK_PATH = Path(__file__).with_name("network.npz")
# A headline is doubtful if its support probability is below this. See docs/support_checker.md.
DOUBT_THRESHOLD = 0.54
# The network is not trained on prose, so a whole sentence of the article gets this probability.
_QUOTATION_PROBABILITY = 0.99


@dataclass(frozen=True)
class Assessment:
    """The probability that a headline is true and well formed, with a warning if it is doubtful."""

    support_probability: float
    warning: str | None = None


@cache
def _load_model() -> tuple[WordAnalyser, SupportNetwork]:
    return WordAnalyser(CountTable.load(COUNTS_PATH)), SupportNetwork.load(NETWORK_PATH)


class SupportChecker:
    """Assesses headlines against `document`, which is indexed on first use."""

    def __init__(self, document: Document) -> None:
        self._document = document

    @cached_property
    def _article(self) -> ArticleIndex:
        analyser, _ = _load_model()
        return ArticleIndex(self._document, analyser)

    def assess_headline(self, headline: str, score: float | None) -> Assessment:
        """Assess `headline`, which may be in any case.

        `score` is its writer's mean token log-probability, or None if there is none.
        """
        analyser, network = _load_model()
        tokens = tokenize_headline(headline)
        words = analyser.analyse_headline(tokens)
        if not any(word.text[0].isalnum() for word in words):
            return Assessment(0.0, "the headline has no words")
        if self._article.has_sentence(words):
            return Assessment(_QUOTATION_PROBABILITY)
        aligned = AlignedHeadline(words, self._article, analyser.counts)
        rows = aligned.extract_features()
        probability = network.predict_support(rows, score)
        if probability >= DOUBT_THRESHOLD:
            return Assessment(probability)
        spellings = [word.spelling for word in analyser.analyse_sentence(tokens)]
        rows_by_index = dict(zip(aligned.indices, rows, strict=True))
        warning = describe_doubt(normalise_text(headline), spellings, rows_by_index, network)
        return Assessment(probability, warning)
