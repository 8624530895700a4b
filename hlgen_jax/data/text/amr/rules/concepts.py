"""Mapping of single words to AMR concepts."""

import re
from collections.abc import Container

from hlgen_jax.data.text.amr.rules import lexicon
from hlgen_jax.data.text.amr.rules.graph import Node

_FRAME = re.compile(r".+-\d\d")
# A noun suffix, and the endings that may replace it in the corresponding verb.
_SUFFIXES = (
    ("ization", ("ize",)),
    ("ation", ("ate", "e", "")),
    ("ion", ("", "e")),
    ("ment", ("",)),
    ("ance", ("", "e")),
    ("ing", ("", "e")),
    ("al", ("e", "")),
)


def get_frame(verb: str) -> str:
    """Return the most likely PropBank frame of `verb`."""
    return lexicon.SENSES.get(verb, f"{verb}-01")


def is_frame(node: Node) -> bool:
    """Return whether `node` is a predicate, whose dependents take numbered roles."""
    return bool(_FRAME.fullmatch(node.concept))


def make_office_node(role: Node, relation: str = "have-org-role-91") -> Node:
    """Return the subgraph for a person who holds `role`."""
    return Node("person").add("ARG0-of", Node(relation).add("ARG2", role))


def make_noun_node(lemma: str, verbs: Container[str]) -> Node:
    """Return the subgraph for a noun: an entity, a verb's event, or the agent of a verb.

    >>> make_noun_node("announcement", {"announce"}).concept
    'announce-01'
    """
    if lemma in lexicon.EVENT_NOUNS:
        return Node(get_frame(lexicon.EVENT_NOUNS[lemma]))
    if lemma in lexicon.AGENT_NOUNS:
        return Node("person").add("ARG0-of", Node(get_frame(lexicon.AGENT_NOUNS[lemma])))
    if lemma in lexicon.OFFICES:
        return make_office_node(Node(lemma))
    if lemma in lexicon.RELATIVES:
        return make_office_node(Node(lemma), "have-rel-role-91")
    if lemma == "employee":
        return Node("person").add("ARG1-of", Node("employ-01"))
    if lemma == "government":
        return Node("government-organization").add("ARG0-of", Node("govern-01"))
    if lemma not in lexicon.NOT_EVENTS:
        for suffix, endings in _SUFFIXES:
            stem = lemma.removesuffix(suffix)
            candidates = [stem + ending for ending in endings if stem + ending in verbs]
            if stem != lemma and len(stem) > 3 and candidates:
                return Node(get_frame(candidates[0]))
    return Node(lexicon.PRONOUNS.get(lemma, lemma))


def make_quality_node(lemma: str) -> Node:
    """Return the node for an adjective, or for the adjective that an adverb derives from."""
    if lemma.endswith("ly") and len(lemma) > 5 and lemma not in ("likely", "daily", "family"):
        lemma = re.sub("ily$", "y", lemma) if lemma.endswith("ily") else lemma[:-2]
        lemma = re.sub("([ai])b$", r"\1ble", lemma)
    return Node(lexicon.ADJECTIVE_FRAMES.get(lemma) or lexicon.ADJECTIVE_NOUNS.get(lemma, lemma))
