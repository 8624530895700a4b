"""Mapping of syntactic dependents to their most likely AMR roles."""

from typing import Any

from hlgen_jax.data.text.amr.rules import lexicon
from hlgen_jax.data.text.amr.rules.concepts import is_frame
from hlgen_jax.data.text.amr.rules.graph import Node

_LOCATIONS = ("city", "country", "state", "county", "continent", "world-region", "facility")
_TIMES = {"date-entity", "time"} | lexicon.PERIODS | lexicon.TIME_ADVERBS


def get_core_concept(value: Node | str) -> str:
    """Return the concept of `value`, unwrapping "about" and "and", or "" for a number."""
    if isinstance(value, str):
        return ""
    inner = value.get("op1") if value.concept in {*lexicon.APPROXIMATORS, "and"} else None
    return value.concept if inner is None else get_core_concept(inner)


def is_time(value: Node | str) -> bool:
    """Return whether `value` is a time expression."""
    return get_core_concept(value) in _TIMES


def is_amount(value: Node | str) -> bool:
    """Return whether `value` is a number or a quantity."""
    concept = get_core_concept(value)
    return concept in ("", "percentage-entity") or concept.endswith("-quantity")


def find_free_role(head: Node, *roles: str) -> str:
    """Return the first of `roles` that `head` does not have yet, or else the last."""
    return next((role for role in roles if head.get(role) is None), roles[-1])


def get_subject_role(verb: Any, head: Node) -> str:
    """Return the role of the subject of `verb`, whose node is `head`."""
    relations = {child.dep_ for child in verb.children}
    if not is_frame(head):
        return "domain"
    if "auxpass" in relations or (verb.tag_ == "VBN" and not relations & {"aux", "nsubj", "dobj"}):
        return "ARG1"
    lemma = verb.lemma_.lower()
    is_unaccusative = lemma in lexicon.UNACCUSATIVE_VERBS and (
        "dobj" not in relations or lemma in ("total", "cost")
    )
    return "ARG1" if is_unaccusative or verb.pos_ != "VERB" else "ARG0"


def get_preposition_role(word: str, verb: str, head: Node, value: Node | str) -> str:
    """Return the role of `value` after preposition `word`, under `head`, whose lemma is `verb`."""
    if is_time(value) and (word != "of" or is_frame(head)):
        return "time"
    if get_core_concept(value) == "temporal-quantity" and word in ("for", "in", "over", "within"):
        return "duration"
    if verb in lexicon.SCALAR_VERBS and is_amount(value):
        return {"to": "ARG4", "from": "ARG3"}.get(word, "ARG2")
    if word == "to" and verb in ("go", "come", "return"):
        return "ARG4"
    if get_core_concept(value) in _LOCATIONS and word in ("in", "at", "on", "near"):
        return "location"
    if not is_frame(head):
        has_name = isinstance(value, Node) and value.get("name")
        return lexicon.PREPOSITIONS.get(word, "poss" if has_name else "mod")
    if word == "by":
        return find_free_role(head, "ARG0", "manner")
    if word in ("of", "on", "about", "for", "with", "against", "over", "to", "into", "as", "from"):
        return find_free_role(head, "ARG1", "ARG2", lexicon.PREPOSITIONS.get(word, "ARG3"))
    return lexicon.PREPOSITIONS.get(word, "mod")


def get_modifier_role(token: Any, head: Node, value: Node | str) -> str:
    """Return the role of an adjective, adverb, number or noun that modifies `head`."""
    word = token.lower_
    if get_core_concept(value) == "ordinal-entity":
        return "ord"
    if get_core_concept(value) == "temporal-quantity":
        return "age" if head.concept == "person" else "duration"
    if is_amount(value):
        is_argument = is_frame(head) and get_core_concept(value)
        return find_free_role(head, "ARG2", "quant") if is_argument else "quant"
    if word in lexicon.QUANTIFIERS and token.dep_ != "advmod":
        return "quant"
    if word in lexicon.TIME_ADVERBS or (is_time(value) and token.dep_ != "amod"):
        return "time"
    if token.dep_ == "advmod" and word in lexicon.DEGREE_ADVERBS:
        return "degree"
    if word in ("here", "there"):
        return "location"
    if token.dep_ == "poss":
        return find_free_role(head, "ARG0", "poss") if is_frame(head) else "poss"
    if isinstance(value, Node) and is_frame(value) and token.pos_ in ("ADJ", "ADV", "VERB"):
        return "ARG0-of" if token.tag_ == "VBG" else "ARG1-of"
    if token.dep_ == "advmod" and word.endswith("ly") and word != "only":
        return "manner" if is_frame(head) else "degree"
    if token.dep_ == "compound" and is_frame(head):
        return find_free_role(head, "ARG1", "mod")
    return "mod"
