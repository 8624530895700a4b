"""Compares the extractive methods with sumy's: speed from raw text, and the selected sentences."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, measure_seconds, run_module
from benchmarks.workload import read_corpus, write_articles
from hlgen_jax import HeadlineGenerator
from hlgen_jax.data.text.lexicon import STOP_WORDS
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.terms import count_terms, get_term, list_terms
from hlgen_jax.data.text.tokens import is_word
from hlgen_jax.extractive.backend import FULL_TEXT_CONFIG
from hlgen_jax.extractive.methods import METHODS

SUMY_NAMES = {"textrank": "text-rank", "lexrank": "lex-rank", "lsa": "lsa", "sumbasic": "sum-basic"}


def _measure_sumy_speed(summarizer: Any, texts: list[str]) -> float:
    """Use hlgen_jax's stop words and no stemming. Punkt is untrained: its model is a download."""
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer
    from sumy.nlp.tokenizers import Tokenizer
    from sumy.parsers.plaintext import PlaintextParser

    class OfflineTokenizer(Tokenizer):
        def _get_sentence_tokenizer(self, language: str) -> Any:
            return PunktSentenceTokenizer()

        def _get_word_tokenizer(self, language: str) -> Any:
            return NLTKWordTokenizer()

    tokenizer = OfflineTokenizer("english")
    summarizer.stop_words = STOP_WORDS
    parse = partial(PlaintextParser.from_string, tokenizer=tokenizer)
    return len(texts) / measure_seconds(
        lambda: [summarizer(parse(text).document, 1) for text in texts]
    )


def _describe_agreement(method: str, summarizer: Any, texts: list[str]) -> str:
    from sumy.models.dom import ObjectDocumentModel, Paragraph, Sentence

    class IndexTokenizer(list):
        """A sumy tokenizer for sentences whose text is an index into this list of terms."""

        def to_words(self, index: str) -> list[str]:
            return self[int(index)]

    same_count = tied_count = 0
    for text in texts:
        sentences = analyse_text(text, FULL_TEXT_CONFIG.text).sentences
        bags = IndexTokenizer(
            list_terms([sentence for sentence in sentences if any(map(is_word, sentence))])
        )
        paragraph = Paragraph([Sentence(str(index), bags) for index in range(len(bags))])
        sumy_index = int(str(summarizer(ObjectDocumentModel([paragraph]), 1)[0]))
        ratings = METHODS[method](count_terms(bags)).round(9)
        same_count += sumy_index == ratings.argmax()
        tied_count += ratings[sumy_index] == ratings.max()
    return (
        f"of {len(texts)} choices, {same_count} the same and {tied_count - same_count} exact ties"
    )


def benchmark_extractive(work_directory: Path, data: Path | None) -> Iterator[Row]:
    """Time each method through Python with a cold stem cache, then the `decode` command."""
    from sumy.__main__ import AVAILABLE_METHODS

    articles = read_corpus(data, 1000)
    texts = [article.text for article in articles]
    for method, name in SUMY_NAMES.items():
        get_term.cache_clear()
        speed = len(texts) / measure_seconds(
            partial(HeadlineGenerator.load(method).generate, texts)
        )
        baseline_speed = _measure_sumy_speed(AVAILABLE_METHODS[name](), texts[:200])
        details = f"sumy; {_describe_agreement(method, AVAILABLE_METHODS[name](), texts[:200])}"
        yield Row(f"`{method}`, from raw text", "documents/s", speed, baseline_speed, details)
    for subset in (articles[:1], articles):
        source = write_articles(work_directory / "input.jsonl", subset)
        process = run_module("hlgen_jax.decode", "--model", "textrank", "--input", source)
        yield Row(
            f"`decode --model textrank`, {len(subset):,} from the shell", "s", process.seconds
        )
