"""Counts the corpus statistics that the support checker's tags and features use."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise

from hlgen_jax.checking.alignment import ArticleIndex
from hlgen_jax.checking.counts import CountTable
from hlgen_jax.checking.lexicon import CLOSED_TAGS
from hlgen_jax.checking.words import Word, WordAnalyser, get_lemma, is_past_form
from hlgen_jax.core.documents import Document

_MIN_COUNT = 2
_MIN_ASSOCIATION_COUNT = 3
_BEFORE_NOUN_TAGS = {"DET", "PDET", "POSS", "OF", "IN", "FOR", "PREP"}
_PHRASE_END_TAGS = {"STOP", "COMMA", "COLON", "OF", "IN", "FOR", "PREP", "BE", "HAVE", "REL", "SUB"}


def _count_words(sentences: Iterable[Sequence[str]]) -> Counter[str]:
    """Return the counts from which `WordAnalyser` chooses a word's tag."""
    bigrams = Counter(chain.from_iterable(pairwise(["", *tokens, "."]) for tokens in sentences))
    counts = Counter[str]()
    for (first, second), count in bigrams.items():
        text = second.lower()
        lemma = get_lemma(text)
        first_tag = CLOSED_TAGS.get(first.lower())
        counts["total"] += count
        counts[f"word {text}"] += count
        if second[0].isupper():
            # A capital at the start of a sentence is no evidence of a name.
            counts[f"capital {text}"] += count * (first not in ("", '"'))
        else:
            is_noun = first_tag in _BEFORE_NOUN_TAGS and not text.endswith(("ed", "ing"))
            counts[f"noun {lemma}"] += count * is_noun
            is_participle = is_past_form(text) and first_tag != "DET"
            is_infinitive = first_tag in ("TO", "MODAL") and not text.endswith("s")
            counts[f"verb {lemma}"] += count * (is_participle or is_infinitive)
        if CLOSED_TAGS.get(text) in _PHRASE_END_TAGS:
            counts[f"phrase_end {first.lower()}"] += count
    return counts


def _list_headline_keys(words: Sequence[Word], article: ArticleIndex) -> Iterator[str]:
    """Yield a key for each event to count in a headline and the lead of its `article`."""
    tags = ["END", "END", *(word.tag for word in words), "END"]
    for first, second, third in zip(tags, tags[1:], tags[2:], strict=False):
        yield from (f"tags {first} {second} {third}", f"tag_context {first} {second}")
        yield from (f"tags {second} {third}", f"tag_context {second}")
    yield f"headline_end {words[-1].text}"
    yield from (f"lead {lemma}" for lemma in article.lead_lemmas)
    for word in words:
        yield from (f"headline_word {word.text}", f"headline_lemma {word.lemma}")
        if word.lemma in article.lead_lemmas:
            yield f"kept {word.lemma}"
        if word.is_content and word.lemma not in article.positions:
            yield f"novel {word.lemma}"
            yield from (f"association {word.lemma} {lemma}" for lemma in article.lead_lemmas)


def _count_bigrams(words: Sequence[Word]) -> Counter[str]:
    """Return the counts of adjacent words, and of content words with no other between them."""
    counts = Counter[str]()
    # Headlines omit determiners, so a bigram is counted both with and without them.
    bigrams = Counter(pairwise(word for word in words if word.tag != "DET"))
    bigrams.update(pair for pair in pairwise(words) if "DET" in (pair[0].tag, pair[1].tag))
    for (first, second), count in bigrams.items():
        counts[f"bigram {first.text} {second.text}"] += count
        counts[f"next_tag {first.text} {second.tag}"] += count
        counts[f"tag {second.tag}"] += count
    lemmas = (word.lemma for word in words if word.is_content or word.tag == "END")
    for (first_lemma, second_lemma), count in Counter(pairwise(lemmas)).items():
        counts[f"pair {first_lemma} {second_lemma}"] = count
    return counts


def _build_table(counts: Mapping[str, int]) -> CountTable:
    """Return a table of `counts` without the rare keys."""
    return CountTable.from_counts(
        {
            key: count
            for key, count in counts.items()
            if count >= (_MIN_ASSOCIATION_COUNT if key.startswith("association") else _MIN_COUNT)
        }
    )


def count_corpus(documents: Sequence[Document], headlines: Sequence[Sequence[str]]) -> CountTable:
    """Return the statistics of `documents` and of their tokenised `headlines`."""
    counts = _count_words(chain.from_iterable(document.sentences for document in documents))
    analyser = WordAnalyser(_build_table(counts))
    corpus_words: list[Word] = []
    for document, tokens in zip(documents, headlines, strict=True):
        article = ArticleIndex(document, analyser)
        words = analyser.analyse_headline(tokens)
        counts.update(_list_headline_keys(words, article))
        corpus_words += article.words + words
    counts.update(_count_bigrams(corpus_words))
    return _build_table(counts)
