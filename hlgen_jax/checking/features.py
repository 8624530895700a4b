"""The features of each content word of a headline: its support, its context and its fluency."""

from collections.abc import Iterable, Iterator, Sequence
from math import log, log1p, sqrt

from hlgen_jax.checking.alignment import ArticleIndex
from hlgen_jax.checking.counts import CountTable
from hlgen_jax.checking.fluency import extract_fluency_features
from hlgen_jax.checking.words import (
    ANTONYMS,
    BOUNDARY,
    NOMINAL_TAGS,
    PREPOSITION_TAGS,
    REPORTING_LEMMAS,
    SYNONYMS,
    VERB_TAGS,
    Word,
)
from hlgen_jax.data.text.facts import NEGATIVE_WORD

# Sparse: an absent feature is 0.
Features = dict[str, float]

_COARSE_TAGS = (
    dict.fromkeys(VERB_TAGS, "verb")
    | dict.fromkeys(("NOUN", "NOUN_S", "EITHER"), "noun")
    | {"NAME": "name", "NUM": "number", "ADJ": "modifier", "ADV": "modifier"}
)
_MODIFIER_TAGS = NOMINAL_TAGS | {"ADJ", "ADV", "NUM", "DET", "PDET", "POSS", "UNIT", "QUOTE"}
_AUXILIARY_TAGS = ("BE", "HAVE", "MODAL")
_FUTURE_FORMS = ("infinitive", "future_passive")
_CLAUSE_TAGS = ("END", "COMMA", "COLON", "SUB", "AND")


def _set_flags(names: Iterable[str]) -> Features:
    return dict.fromkeys(names, 1.0)


def _get_verb_form(words: Sequence[Word], index: int) -> str:
    """Return the construction that the possible verb `words[index]` is in, such as "passive"."""
    preceding = [
        word for word in words[max(0, index - 4) : index] if word.tag not in ("ADV", "NEG")
    ]
    second_last, last = [BOUNDARY, BOUNDARY, *preceding][-2:]
    tag = words[index].tag
    following = words[index + 1] if index + 1 < len(words) else BOUNDARY
    if last.tag in ("TO", "MODAL"):
        return "infinitive" if last.tag == "TO" else "modal"
    if last.tag in ("DET", "PDET", "POSS", "ADJ") or tag not in VERB_TAGS:
        return "nominal"
    if tag == "VERB_ED":
        if last.text == "be" and second_last.tag in ("TO", "MODAL"):
            return "future_passive"
        if last.tag == "BE" or following.tag == "BY":
            return "passive"
        return "participle" if following.tag in PREPOSITION_TAGS and last.tag != "HAVE" else "past"
    if tag == "VERB_ING":
        return "gerund"
    if last.tag in PREPOSITION_TAGS or last is BOUNDARY or following.tag == "OF":
        return "nominal"
    return "present" if tag.endswith("_S") else "base"


class AlignedHeadline:
    """A headline's `words` with their alignment to `article`."""

    def __init__(self, words: Sequence[Word], article: ArticleIndex, counts: CountTable) -> None:
        self._article, self._counts = article, counts
        # The corpus counts know the tags of words out of context, so fluency uses those.
        self._context_free_words = words
        self.words = words = article.tag_names(words)
        self.matches = article.align_words(words)
        # The indices of the words that get features. A headline with no content word uses its last.
        self.indices = [index for index, word in enumerate(words) if word.is_content]
        self.indices = self.indices or [len(words) - 1]
        self._positions = {
            index: match.position for index, match in enumerate(self.matches) if match
        }
        self._lemmas = {word.lemma for word in words}
        self._lemmas.update(article.words[position].lemma for position in self._positions.values())
        self._qualifiers = {word.qualifier for word in words}
        self._is_negative = bool(NEGATIVE_WORD.search(" ".join(word.text for word in words)))
        self._verb_index = self._find_main_verb()
        if self._verb_index and _get_verb_form(words, self._verb_index) in _FUTURE_FORMS:
            self._qualifiers.add("future")

    def extract_features(self) -> list[Features]:
        """Return the features of the word at each of `indices`."""
        shared = self._extract_headline_features()
        rows = []
        for previous, index in zip([-1, *self.indices], self.indices, strict=False):
            is_last = index == self.indices[-1]
            row = shared | extract_fluency_features(
                self._context_free_words, previous, index, is_last, self._counts
            )
            row |= self._extract_support_features(index)
            row |= _set_flags(self._list_role_flags(previous, index))
            if index in self._positions:
                row |= self._extract_link_features(previous, index)
                row |= _set_flags(self._list_left_context_flags(previous, index))
                row |= _set_flags(self._list_right_context_flags(index))
            if index == self._verb_index:
                row |= _set_flags(self._list_argument_flags(index))
            rows.append(row)
        return rows

    def _find_main_verb(self) -> int | None:
        """Return the index of the likeliest main verb, or None if no word can be one."""
        likelihoods = {}
        for index in self.indices:
            word = self.words[index]
            form = _get_verb_form(self.words, index)
            if index and form != "nominal":
                weight = {"gerund": 0.3, "base": 0.6, "present": 1.5}.get(form, 1.0)
                likelihoods[index] = weight * sqrt(word.verb_rate) * 0.85**index
        return max(likelihoods, key=likelihoods.__getitem__, default=None)

    def _get_salience(self, lemma: str) -> float:
        """Return how often editors put `lemma` in a headline when it is in the article's lead."""
        return (self._counts[f"kept {lemma}"] + 1) / (self._counts[f"lead {lemma}"] + 6)

    def _extract_headline_features(self) -> Features:
        article = self._article
        sentences = {article.sentence_indices[position] for position in self._positions.values()}
        lead = article.lead_lemmas[:12]
        has_auxiliary = any(word.tag in _AUXILIARY_TAGS for word in self.words)
        omitted = [lemma for lemma in lead if lemma not in self._lemmas]
        matched = [article.words[position].lemma for position in self._positions.values()]
        return {
            "omitted_salience": 2 * max(map(self._get_salience, omitted), default=0),
            "total_salience": sum(map(self._get_salience, matched)) / 2,
            "first_word_omitted": lead[:1] == omitted[:1],
            "length": log(len(self.indices)) - 1.5,
            "unmatched_fraction": 1 - len(self._positions) / len(self.indices),
            "sentence_count": log1p(len(sentences)) - 1,
            "lead_coverage": 2 * len(self._lemmas.intersection(lead)) / (len(lead) + 1),
            "no_verb": self._verb_index is None and not has_auxiliary,
        }

    def _extract_support_features(self, index: int) -> Features:
        """Return the evidence for `words[index]` alone, whatever its neighbours are."""
        word, match, article, counts = (
            self.words[index],
            self.matches[index],
            self._article,
            self._counts,
        )
        kind = match.kind if match else "none"
        if not match and word.tag == "NAME" and article.facts.supports_word(word.text.upper()):
            kind = "initials"
        features = _set_flags([f"match={kind}", f"match={kind}&{_COARSE_TAGS.get(word.tag)}"])
        if match:
            first_position = article.find_matches(word)[0].position
            features["first_position"] = log1p(first_position / 20) / 2
            features["sentence_index"] = log1p(article.sentence_indices[match.position]) / 2
            features["salience"] = 2 * self._get_salience(article.words[match.position].lemma)
            features["frequency"] = log(len(article.find_matches(word))) / 2
        if kind in ("none", "synonym", "derivation"):
            novel_count = counts[f"novel {word.lemma}"]
            associations = [
                counts[f"association {word.lemma} {lemma}"] / (counts[f"lead {lemma}"] + 10)
                for lemma in (article.lead_lemmas if novel_count else ())
            ]
            features["association"] = 3 * sqrt(max(associations, default=0))
            features["association_sum"] = sqrt(sum(associations))
            features["novel_count"] = log1p(novel_count) / 4
            features["novel_rate"] = novel_count / (counts[f"headline_lemma {word.lemma}"] + 2)
            features[f"novel={word.lemma}"] = 1
            features["unknown_word"] = not counts[f"word {word.text}"]
        antonyms = ANTONYMS.get(word.lemma, frozenset()) - self._lemmas
        if not antonyms.isdisjoint(article.lead_lemmas):
            features["antonym_in_lead"] = 1
            features["only_antonym_in_lead"] = word.lemma not in article.lead_lemmas
            features["only_antonym"] = not match
        return features

    def _list_role_flags(self, previous: int, index: int) -> Iterator[str]:
        """Yield the flags of the role that `words[index]` has in the headline."""
        word = self.words[index]
        yield from (f"connector={other.text}" for other in self.words[previous + 1 : index])
        if self._verb_index is not None:
            offset = index - self._verb_index
            yield "role=verb" if not offset else "role=subject" if offset < 0 else "role=object"
        for earlier in self.indices[: self.indices.index(index)]:
            if self.words[earlier].lemma == word.lemma:
                positions = self._positions.get(earlier), self._positions.get(index)
                is_in_article = (
                    positions[0] and positions[1] and 0 < positions[1] - positions[0] < 12
                )
                yield "repeated_in_article" if is_in_article else "repeated_word"
            elif not word.keys.isdisjoint(self.words[earlier].keys):
                yield "repeated_derivation"
            elif self._positions.get(earlier, -1) == self._positions.get(index):
                yield "repeated_synonym"
        if any(other.tag == "NEG" for other in self.words[previous + 1 : index]):
            position = self._positions.get(index, 0)
            start = self._article.get_sentence_start(position) if position else 1
            sentence = self._article.words[start : max(position + 4, start + 12)]
            is_supported = any(
                other.tag == "NEG" or other.qualifier == "denial" for other in sentence
            )
            yield "negation_kept" if is_supported else "negation_added"

    def _extract_link_features(self, previous: int, index: int) -> Features:
        """Return how the article connects `words[index]` to the preceding content word."""
        article, position = self._article, self._positions[index]
        source_index = max((other for other in self._positions if other < index), default=None)
        if source_index is None:
            return {"link=first": 1}
        source = self._positions[source_index]
        connector = [word for word in self.words[previous + 1 : index] if word.tag != "DET"]
        connector_tag = connector[-1].tag if connector else "none"
        features: Features = {"link_skips_word": source_index != previous}
        distances = [
            abs(second.position - first.position)
            for first in article.find_matches(self.words[source_index])
            for second in article.find_matches(self.words[index])
            if article.is_same_sentence(first.position, second.position) and first != second
        ]
        phrase = [word.lemma for word in self.words[source_index : index + 1]]
        features["phrase_in_article"] = any(
            [word.lemma for word in article.words[start : start + len(phrase)]] == phrase
            for start, _ in article.find_matches(self.words[source_index])
        )
        features["never_in_one_sentence"] = not distances
        features["min_distance"] = log(max(1, min(distances, default=40))) / 3
        if not article.is_same_sentence(source, position):
            link = "other_sentence"
        else:
            gap = article.words[min(source, position) + 1 : max(source, position)]
            content_count = sum(word.is_content for word in gap)
            if position <= source:
                link = "backward" if content_count > 1 else "swapped"
            elif content_count:
                link = "forward" if content_count > 2 else "near"
            else:
                gap_texts = [word.text for word in gap if word.tag not in ("DET", "HAVE", "QUOTE")]
                link = "copied" if gap_texts == [word.text for word in connector] else "adjacent"
            features["gap_length"] = log1p(content_count) / 2
            if link != "copied":
                features |= _set_flags(
                    f"gap={_COARSE_TAGS.get(word.tag, word.tag)}" for word in gap
                )
        pair = f"{_COARSE_TAGS[self.words[source_index].tag]}&{_COARSE_TAGS[self.words[index].tag]}"
        return features | _set_flags(
            [f"link={link}", f"link={link}&{connector_tag}", f"link={link}&{pair}"]
        )

    def _find_governor(self, words: Sequence[Word], index: int) -> Word:
        """Return the word before the noun phrase that contains `words[index]`."""
        preceding = reversed(words[max(0, index - 8) : index])
        return next((word for word in preceding if word.tag not in _MODIFIER_TAGS), BOUNDARY)

    def _list_left_context_flags(self, previous: int, index: int) -> Iterator[str]:
        """Yield how the article differs from the headline before `words[index]`."""
        article, position, word = self._article, self._positions[index], self.words[index]
        start = article.get_sentence_start(position)
        is_verb = index == self._verb_index
        for distance, other in enumerate(
            reversed(article.words[max(start, position - 12) : position])
        ):
            if other.tag in _CLAUSE_TAGS and not other.qualifier:
                break
            scope = "near" if distance < 4 else "far"
            if other.tag == "NEG" and not self._is_negative:
                yield f"negation_dropped={scope}"
                yield f"negation_dropped={scope}&{is_verb}"
            elif other.qualifier and other.qualifier not in self._qualifiers:
                role = "verb" if is_verb else "other"
                yield f"{role}_qualifier_dropped={other.qualifier}&{scope}"
                yield f"{role}_qualifier_dropped&{scope}"
        if word.tag in VERB_TAGS:
            forms = _get_verb_form(self.words, index), _get_verb_form(article.words, position)
            yield f"article_form={forms[1]}"
            yield "same_form" if forms[0] == forms[1] else "forms={}&{}".format(*forms)
        if is_verb:
            return
        governor = self._find_governor(self.words, index)
        article_governor = self._find_governor(article.words, position)
        if governor.lemma == article_governor.lemma:
            yield "same_governor"
        else:
            kinds = (
                "preposition"
                if other.tag in PREPOSITION_TAGS
                else _COARSE_TAGS.get(other.tag, "none")
                for other in (governor, article_governor)
            )
            yield "governors={}&{}".format(*kinds)
            if {governor.tag, article_governor.tag} <= PREPOSITION_TAGS:
                yield f"preposition_changed={governor.tag}"
            yield f"article_governor={article_governor.tag}"
            if article_governor.is_content and article_governor.lemma not in self._lemmas:
                yield f"governor_dropped&{_COARSE_TAGS[word.tag]}"
        before = article.words[position - 1]
        if before.is_content and before.lemma not in self._lemmas:
            yield f"modifier_dropped={_COARSE_TAGS[before.tag]}"

    def _list_right_context_flags(self, index: int) -> Iterator[str]:
        """Yield how the article differs from the headline after `words[index]`."""
        article, position, word = self._article, self._positions[index], self.words[index]
        after = article.words[position + 1]
        following = self.words[index + 1] if index + 1 < len(self.words) else BOUNDARY
        if word.tag == "NUM":
            yield from self._list_number_flags(position)
        if after.lemma == following.lemma:
            yield "same_next_word"
            return
        is_last = index == self.indices[-1]
        yield f"article_next={_COARSE_TAGS.get(after.tag, after.tag)}&{is_last}"
        if after.tag in NOMINAL_TAGS and after.lemma not in self._lemmas:
            yield f"head_dropped&{_COARSE_TAGS[word.tag]}&{following.tag in NOMINAL_TAGS}"
            matches = article.find_matches(word)
            if all(article.words[match.position + 1].tag in NOMINAL_TAGS for match in matches):
                yield f"always_modifier&{is_last}"

    def _list_number_flags(self, position: int) -> Iterator[str]:
        """Yield whether the headline has the unit and the verb of the number at `position`."""
        article = self._article
        upcoming = [word for word in article.words[position + 1 : position + 5] if word.is_content]
        yield f"number_unit_kept={any(word.lemma in self._lemmas for word in upcoming[:2])}"
        window = range(article.get_sentence_start(position), min(position + 7, len(article.words)))
        verbs = [other for other in window if article.words[other].tag.startswith("VERB")]
        if verbs:
            verb = article.words[min(verbs, key=lambda other: abs(other - position))]
            related = SYNONYMS.get(verb.lemma, {verb.lemma})
            yield f"number_verb_kept={not self._lemmas.isdisjoint(related)}"

    def _find_head_noun(self, start: int) -> Word | None:
        """Return the last noun of the first noun phrase from the article's position `start`."""
        head = None
        for word in self._article.words[start : start + 8]:
            if word.tag in NOMINAL_TAGS:
                head = word
            elif word is BOUNDARY or (head and word.tag not in _MODIFIER_TAGS):
                break
        return head

    def _list_argument_flags(self, index: int) -> Iterator[str]:
        """Yield where the article has the arguments of the main verb `words[index]`."""
        article, form = self._article, _get_verb_form(self.words, index)
        yield f"form={form}"
        position = self._positions.get(index)
        subjects = [other for other in self._positions if other < index]
        objects = [other for other in self._positions if other > index]
        if not subjects:
            yield "no_subject"
            return
        subject_matches = [
            match.position
            for other in subjects
            for match in article.find_matches(self.words[other])
        ]
        yield f"subject_opens_article={min(subject_matches) < 8}"
        if objects:
            is_inverted = self._positions[objects[0]] < self._positions[subjects[-1]]
            yield f"arguments_inverted={is_inverted}"
        if position is None:
            return
        if noun := self._find_head_noun(position + 1):
            yield f"object_kept={noun.lemma in self._lemmas}&{bool(objects)}"
        if noun := self._find_head_noun(article.get_sentence_start(position)):
            yield f"sentence_subject_kept={noun.lemma in self._lemmas}"
        article_form = _get_verb_form(article.words, position)
        is_voice_changed = ("passive" in article_form) != (
            "passive" in form or form == "participle"
        )
        voice = "nominal" if article_form == "nominal" else is_voice_changed
        start = article.get_sentence_start(position)
        preceding = [other for other in subject_matches if start <= other < position]
        if objects and start <= self._positions[objects[0]] < position:
            yield f"object_precedes&{voice}"
        if not preceding:
            follows = any(article.is_same_sentence(other, position) for other in subject_matches)
            yield f"subject={'follows' if follows else 'elsewhere'}&{voice}"
            return
        yield f"subject=precedes&{voice}"
        subject = max(preceding)
        for word in article.words[subject + 1 : position]:
            if word.tag in VERB_TAGS and word.verb_rate > 0.3:
                yield "subject_gap=" + ("reporting" if word.lemma in REPORTING_LEMMAS else "verb")
            elif word.tag in ("NAME", "PRON", "REL", "SUB", "AND"):
                yield f"subject_gap={word.tag}"
        governor = self._find_governor(article.words, min(preceding))
        yield f"subject_governor={_COARSE_TAGS.get(governor.tag, governor.tag)}"
