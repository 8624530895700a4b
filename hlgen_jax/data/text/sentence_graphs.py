"""The sentence graphs that are not learned (Zhang et al. 2020, "Model Variants")."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from hlgen_jax.data.text.discourse import has_marker
from hlgen_jax.data.text.entities import Mention, find_antecedents
from hlgen_jax.data.text.lexicon import make_word_set
from hlgen_jax.data.text.terms import compute_cosines, count_terms, get_term, list_terms

Graph = Float[np.ndarray, "sentence sentence"]

_BEFORE_NOUN = make_word_set("the this these those its their his her")
_BEFORE_VERB = make_word_set("to will would can could may might must should")
_PRONOUNS = make_word_set("he she it they his her its their")


def build_tfidf_graph(sentences: Sequence[list[str]]) -> Graph:
    """Return the cosines of the sentences' tf-idf vectors: idf = 1 + ln((1 + n) / (1 + df))."""
    counts = count_terms(list_terms(sentences))
    idf = 1 + np.log((1 + len(counts)) / (1 + np.count_nonzero(counts, 0)))
    return compute_cosines(counts * idf)


def _list_noun_and_verb_stems(sentence: list[str]) -> tuple[list[str], list[str]]:
    """Return noun stems and verb stems, tagged by the previous word and by an "-ed" suffix."""
    nouns, verbs = [], []
    for previous_word, word in zip(["", *map(str.lower, sentence)], sentence, strict=False):
        if word.islower() and (stem := get_term(word)):
            if previous_word in _BEFORE_NOUN:
                nouns.append(stem)
            elif previous_word in _BEFORE_VERB or word.endswith("ed"):
                verbs.append(stem)
    return nouns, verbs


def _count_common_terms(earlier: Sequence[Sequence[str]], later: Sequence[Sequence[str]]) -> Graph:
    """Return the number of distinct terms common to `earlier[i]` and `later[j]`."""
    earlier_terms, later_terms = np.split(np.sign(count_terms([*earlier, *later])), 2)
    return earlier_terms @ later_terms.T


def build_discourse_graph(sentences: Sequence[list[str]], mentions: Sequence[Mention]) -> Graph:
    """Approximate the ADG (Christensen et al. 2013), with the weights of Yasunaga et al. 2017.

    Four kinds of cue are counted from each sentence to each later one. The counts are averaged
    over both directions, and scaled to a maximum of 1.
    """
    stems = list(map(_list_noun_and_verb_stems, sentences))
    nouns = [noun_stems for noun_stems, _ in stems]
    verbs = [verb_stems for _, verb_stems in stems]
    mentions_by_sentence: list[list[Mention]] = [[] for _ in sentences]
    for mention in mentions:
        mentions_by_sentence[mention.sentence].append(mention)
    names = [
        [mention.name for mention in sentence_mentions]
        for sentence_mentions in mentions_by_sentence
    ]

    cues = _count_common_terms(verbs, nouns)  # "attacked", then "the attack"
    # A continued entity or event.
    cues += _count_common_terms(names, names) + _count_common_terms(verbs, verbs)
    for later in range(1, len(sentences)):
        cues[later - 1, later] += has_marker(sentences[later])

    # Co-reference: a shortened name, or a pronoun that comes before any name in its sentence.
    for mention, index in zip(mentions, find_antecedents(mentions), strict=True):
        if index >= 0 and mentions[index].name != mention.name:
            cues[mentions[index].sentence, mention.sentence] += 1
    last_mention_sentence = None
    for later, (sentence, sentence_mentions) in enumerate(
        zip(sentences, mentions_by_sentence, strict=True)
    ):
        opening = sentence[: sentence_mentions[0].start] if sentence_mentions else sentence
        if last_mention_sentence is not None and not _PRONOUNS.isdisjoint(map(str.lower, opening)):
            cues[last_mention_sentence, later] += 1
        last_mention_sentence = later if sentence_mentions else last_mention_sentence

    cues = np.triu(cues, 1)
    return (cues + cues.T) / max(cues.max(initial=0), 1)
