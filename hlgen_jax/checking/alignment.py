"""Alignment of a headline's content words to positions in its article."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import log
from typing import NamedTuple

from hlgen_jax.checking.words import BOUNDARY, SYNONYMS, Word, WordAnalyser
from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.facts import FactChecker

# The number of content lemmas at the start of an article that count as its lead.
LEAD_LEMMA_COUNT = 30
_MAX_MATCH_COUNT = 8
_MATCH_COSTS = {"exact": 0.0, "inflection": 0.2, "derivation": 0.8, "synonym": 1.2}
_SENTENCE_CHANGE_COST = 3.5


class Match(NamedTuple):
    """An article's word that supports a headline's word. `kind` is a key of `_MATCH_COSTS`."""

    position: int
    kind: str


class ArticleIndex:
    """The words of one article, with `BOUNDARY` around each sentence, indexed by lemma."""

    def __init__(self, document: Document, analyser: WordAnalyser) -> None:
        self._document = document
        self.words = [BOUNDARY]
        self.sentence_indices = [0]
        self.sentence_starts: list[int] = []
        for sentence_index, tokens in enumerate(document.sentences):
            sentence = [*analyser.analyse_sentence(tokens), BOUNDARY]
            self.sentence_starts.append(len(self.words))
            self.words += sentence
            self.sentence_indices += [sentence_index] * len(sentence)
        self.positions = defaultdict[str, list[int]](list)
        for position, word in enumerate(self.words):
            if word.is_content or word.tag == "PART":
                self.positions[word.lemma].append(position)
        self.lead_lemmas = list(self.positions)[:LEAD_LEMMA_COUNT]
        self._distinct_words = set(self.words)
        self._matches: dict[str, list[Match]] = {}

    @cached_property
    def facts(self) -> FactChecker:
        """The article's fact checker, which also knows the initials of its names."""
        return FactChecker(self._document)

    def get_sentence_start(self, position: int) -> int:
        """Return the position of the first word of the sentence that contains `position`."""
        return self.sentence_starts[self.sentence_indices[position]]

    def is_same_sentence(self, first_position: int, second_position: int) -> bool:
        """Return whether one sentence contains both positions."""
        return self.sentence_indices[first_position] == self.sentence_indices[second_position]

    def has_sentence(self, words: Sequence[Word]) -> bool:
        """Return whether `words` are a whole sentence, ignoring case and final punctuation."""
        texts = _list_texts(words)
        ends = [*self.sentence_starts[1:], len(self.words)]
        return any(
            abs(end - start - len(texts)) < 5 and _list_texts(self.words[start:end]) == texts
            for start, end in zip(self.sentence_starts, ends, strict=False)
        )

    def tag_names(self, words: Sequence[Word]) -> list[Word]:
        """Return `words`, with the tag NAME for those that the article has only as names."""
        tagged = []
        for word in words:
            occurrences = [self.words[position] for position in self.positions.get(word.lemma, ())]
            exact = [other for other in occurrences if other.text == word.text]
            is_name = any(other.tag == "NAME" for other in exact) and not any(
                other.spelling.islower() for other in occurrences
            )
            tagged.append(replace(word, tag="NAME", qualifier="") if is_name else word)
        return tagged

    def find_matches(self, word: Word) -> list[Match]:
        """Return the earliest matches of `word` in the article."""
        if word.text not in self._matches:
            is_unrelated = word.keys.isdisjoint
            kinds = dict.fromkeys(SYNONYMS.get(word.lemma, ()), "synonym")
            for other in self._distinct_words:
                if not is_unrelated(other.keys):
                    kinds[other.lemma] = "derivation"
            kinds[word.lemma] = "inflection"
            matches = [
                Match(position, "exact" if self.words[position].text == word.text else kind)
                for lemma, kind in kinds.items()
                for position in self.positions.get(lemma, ())[:_MAX_MATCH_COUNT]
            ]
            self._matches[word.text] = sorted(matches)[:_MAX_MATCH_COUNT]
        return self._matches[word.text]

    def align_words(self, words: Sequence[Word]) -> list[Match | None]:
        """Return the cheapest alignment of `words`, by the Viterbi algorithm.

        Close, forward steps in early sentences are cheapest. A word with no match gets None.
        """
        paths: list[tuple[float, int, tuple[Match | None, ...]]] = [(0.0, 0, ())]
        for word in words:
            extended = []
            for match in self.find_matches(word) if word.is_content else ():
                position = match.position
                costs = [cost + self._get_step_cost(last, position) for cost, last, _ in paths]
                best_cost = min(costs)
                *_, path = paths[costs.index(best_cost)]
                best_cost += _MATCH_COSTS[match.kind]
                best_cost += 0.25 * log(1 + self.sentence_indices[position])
                extended.append((best_cost, position, (*path, match)))
            paths = extended or [(cost, last, (*path, None)) for cost, last, path in paths]
        *_, best_path = min(paths, key=lambda path: path[0])
        return list(best_path)

    def _get_step_cost(self, source: int, target: int) -> float:
        if not source:
            return 0.0
        if source == target or self.sentence_indices[source] != self.sentence_indices[target]:
            return _SENTENCE_CHANGE_COST
        return 0.6 * log(abs(target - source)) + (target < source)


def _list_texts(words: Sequence[Word]) -> list[str]:
    return [word.text for word in words if word.tag not in ("END", "STOP", "QUOTE")]
