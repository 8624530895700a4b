"""The named entities of each sentence (Zhang et al. 2020, "Co-occurrence entities")."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import NamedTuple

from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.lexicon import FUNCTION_WORDS
from hlgen_jax.data.text.spacy_models import get_spacy_model_name, load_spacy


class Mention(NamedTuple):
    """An entity mention at tokens `start:stop` of the sentence with index `sentence`."""

    sentence: int
    start: int
    stop: int
    name: str


def find_capitalised_spans(document: Document) -> Sequence[Mention]:
    """Return the runs of capitalised words, a fast approximation of named-entity recognition."""
    tokens = set(chain.from_iterable(document.sentences))
    names = {
        token for token in tokens if token[0].isupper() and token.lower() not in FUNCTION_WORDS
    }
    mentions = []
    for index, sentence in enumerate(document.sentences):
        if " ".join(sentence).isupper():
            continue
        # Skip a first word that also occurs in lower case: its capital comes from its position.
        start = int(sentence[0].lower() in tokens)
        for is_name, group in groupby(sentence[start:], names.__contains__):
            run = list(group)
            if is_name:
                mentions.append(Mention(index, start, start + len(run), " ".join(run)))
            start += len(run)
    return mentions


def find_spacy_entities(document: Document) -> Sequence[Mention]:
    """Return the entities that spaCy recognises, as in the paper."""
    return _recognise_entities(get_spacy_model_name(), tuple(map(" ".join, document.sentences)))


@lru_cache(1)  # It is slow, and several features ask for the same document in turn.
def _recognise_entities(model_name: str, sentences: tuple[str, ...]) -> Sequence[Mention]:
    unused_components = ("tagger", "parser", "attribute_ruler", "lemmatizer")
    pipeline = load_spacy(model_name, "text.entities=spacy", unused_components)
    mentions = []
    for index, parse in enumerate(pipeline.pipe(sentences)):
        for entity in parse.ents:
            start = sentences[index].count(" ", 0, entity.start_char)
            stop = start + entity.text.count(" ") + 1
            mentions.append(Mention(index, start, stop, entity.text))
    return tuple(mentions)


ENTITY_FINDERS = {"capitals": find_capitalised_spans, "spacy": find_spacy_entities}


def find_antecedents(mentions: Sequence[Mention]) -> list[int]:
    """Return the index of each mention's antecedent, or -1 if it has none.

    The antecedent is the latest earlier mention that equals it, or starts or ends with it.

    >>> find_antecedents([Mention(0, 0, 1, name) for name in ("Ana Lee", "Acme", "Lee", "Lee")])
    [-1, -1, 0, 2]
    """
    latest_indices: dict[str, int] = {}
    antecedents = []
    for index, mention in enumerate(mentions):
        antecedents.append(latest_indices.get(mention.name, -1))
        words = mention.name.split()
        latest_indices |= dict.fromkeys((mention.name, words[0], words[-1]), index)
    return antecedents
