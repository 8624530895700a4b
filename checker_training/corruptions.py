"""Synthetic wrong headlines, each made by one edit of a good headline or of its article."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from random import Random

from hlgen_jax.checking import lexicon
from hlgen_jax.checking.alignment import ArticleIndex
from hlgen_jax.checking.words import NOMINAL_TAGS, PREPOSITION_TAGS, Word, get_lemma, is_past_form
from hlgen_jax.core.documents import Document

_OPPOSITES = {
    get_lemma(word): opposites
    for pair in lexicon.ANTONYM_GROUPS
    for group, opposites in (pair, pair[::-1])
    for word in group
}
# The words that negate a verb in an article, and in its headline.
_NEGATING_PREFIXES = [
    ("did not", "does not"),
    ("did not", "doesn't"),
    ("will not", "will not"),
    ("would not", "won't"),
    ("will not", "not to"),
    ("refused to", "refuses to"),
    ("failed to", "fails to"),
]
# The inclusive start and the exclusive end of a range of words.
Span = tuple[int, int]


def _find_spans(words: Sequence[Word], tags: frozenset[str] | set[str]) -> list[Span]:
    """Return the maximal runs of `words` whose tags are in `tags`."""
    groups = groupby(range(len(words)), lambda index: words[index].tag in tags)
    runs = [list(indices) for is_member, indices in groups if is_member]
    return [(run[0], run[-1] + 1) for run in runs]


def negate_article(
    words: Sequence[Word], document: Document, random: Random
) -> tuple[Document, list[str]] | None:
    """Return `document` with the verb of the headline `words` negated, and a headline true to it.

    The result is None if the first sentence of `document` lacks that verb in the past tense.
    """
    past_lemmas = {get_lemma(token) for token in document.sentences[0] if is_past_form(token)}
    verbs = [word for word in words[1:] if word.tag.endswith("_S") and word.lemma in past_lemmas]
    if not verbs:
        return None
    verb = verbs[0]
    base_form = verb.text.removesuffix("s")
    article_prefix, headline_prefix = random.choice(_NEGATING_PREFIXES)

    def negate_verb(tokens: Iterable[str], prefix: str) -> list[str]:
        edited = (
            f"{prefix} {base_form}" if get_lemma(token) == verb.lemma else token for token in tokens
        )
        return " ".join(edited).split()

    sentences = [negate_verb(tokens, article_prefix) for tokens in document.sentences]
    return Document(sentences), negate_verb((word.text for word in words), headline_prefix)


class HeadlineCorrupter:
    """Edits a headline. Each edit returns tokens, and raises IndexError if it does not apply."""

    def __init__(
        self, words: list[Word], article: ArticleIndex, unrelated: list[Word], random: Random
    ) -> None:
        """`unrelated` is the headline of another article."""
        self._words, self._article, self._unrelated = words, article, unrelated
        self._texts = [word.text for word in words]
        self._choose = random.choice
        self._random = random
        self._verbs = [i for i, word in enumerate(words) if i and word.tag == "VERB_S"]

    def list_corruptions(self, count: int) -> list[list[str]]:
        """Return the tokens of up to `count` headlines, made by different edits."""
        edits = [
            self._swap_parties,
            self._replace_subject,
            self._invent_name,
            self._change_number,
            self._use_antonym,
            self._toggle_negation,
            self._replace_verb,
            self._truncate_ending,
            self._repeat_word,
            self._delete_verb,
            self._use_unrelated_headline,
        ]
        self._random.shuffle(edits)
        corruptions = []
        for edit in edits:
            try:
                tokens = edit()
            except IndexError:
                continue
            if tokens and tokens != self._texts:
                corruptions.append(tokens)
        return corruptions[:count]

    def _replace_span(self, span: Span, texts: Sequence[str]) -> list[str]:
        return [*self._texts[: span[0]], *texts, *self._texts[span[1] :]]

    def _replace_word(self, index: int, *texts: str) -> list[str]:
        return self._replace_span((index, index + 1), texts)

    def _choose_name(self, words: Sequence[Word]) -> list[str]:
        """Return a name from `words` that has no word in common with the headline."""
        names = [words[start:end] for start, end in _find_spans(words, {"NAME"})]
        keys = frozenset[str]().union(*(word.keys for word in self._words))
        name = self._choose([n for n in names if all(keys.isdisjoint(word.keys) for word in n)])
        return [word.text for word in name]

    def _swap_parties(self) -> list[str]:
        verb, texts = self._verbs[0], self._texts
        spans = _find_spans(self._words, NOMINAL_TAGS | {"ADJ", "POSS"})
        object_spans = [span for span in spans if span[0] > verb]
        start, end = object_spans[0]
        return [*texts[start:end], *texts[verb:start], *texts[:verb], *texts[end:]]

    def _replace_subject(self) -> list[str]:
        return self._replace_span((0, self._verbs[0]), self._choose_name(self._article.words[:120]))

    def _invent_name(self) -> list[str]:
        span = self._choose(_find_spans(self._words, {"NAME"}))
        return self._replace_span(span, self._choose_name(self._unrelated))

    def _change_number(self) -> list[str]:
        index = self._choose([i for i, word in enumerate(self._words) if word.tag == "NUM"])
        numbers = [word.text for word in self._article.words[:150] if word.text.isdigit()]
        invented = str(self._random.randrange(2, 200))
        return self._replace_word(
            index, self._choose([invented, self._choose([invented, *numbers])])
        )

    def _use_antonym(self) -> list[str]:
        index = self._choose([i for i, word in enumerate(self._words) if word.lemma in _OPPOSITES])
        word = self._words[index]
        opposite = self._choose(_OPPOSITES[word.lemma][:3])
        return self._replace_word(index, opposite + "s" * word.tag.endswith("_S"))

    def _toggle_negation(self) -> list[str]:
        if "not" in self._texts:
            return self._replace_word(self._texts.index("not"))
        verb = self._verbs[0]
        return self._replace_word(verb, "does", "not", self._texts[verb].removesuffix("s"))

    def _replace_verb(self) -> list[str]:
        verbs = [word for word in self._unrelated if word.tag == "VERB_S"]
        verb = self._choose([word for word in verbs if not self._article.find_matches(word)])
        return self._replace_word(self._verbs[0], verb.text)

    def _truncate_ending(self) -> list[str]:
        incomplete_tags = PREPOSITION_TAGS | {"ADJ", "POSS", "VERB", "DET", "AND"}
        ends = [
            i for i, word in enumerate(self._words[:-1]) if i > 1 and word.tag in incomplete_tags
        ]
        content_ends = [i for i in ends if self._words[i].is_content]
        return self._texts[: self._choose(ends + 3 * content_ends) + 1]

    def _repeat_word(self) -> list[str]:
        nouns = [i for i, word in enumerate(self._words) if word.tag in NOMINAL_TAGS]
        target = self._choose(nouns[1:])
        return self._replace_word(target, self._texts[self._choose(nouns[: nouns.index(target)])])

    def _delete_verb(self) -> list[str]:
        return self._replace_word(self._verbs[0])

    def _use_unrelated_headline(self) -> list[str]:
        return [word.text for word in self._unrelated]
