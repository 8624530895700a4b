"""Token spans that AMR represents by a fixed subgraph: names, dates and quantities."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from hlgen_jax.data.text.amr.rules import lexicon
from hlgen_jax.data.text.amr.rules.graph import Node, make_list_node, quote_constant
from hlgen_jax.data.text.lexicon import MONTH_NAMES, WEEKDAYS

# A span's end index and its subgraph or constant, or None if there is no match.
SpanMatch = tuple[int, Node | str] | None

_NUMBER = re.compile(r"\d{1,15}(?:,\d{3}){0,5}(?:\.\d{1,9})?|\.\d{1,9}")
_ORDINAL = re.compile(r"(\d{1,9})(?:st|nd|rd|th)")
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number for number, name in enumerate(MONTH_NAMES, 1) for spelling in (name, name[:3])
}


def _get_word(parse: Any, index: int) -> str:
    return parse[index].lower_ if 0 <= index < len(parse) else ""


def _match_number(parse: Any, start: int) -> tuple[int, str] | None:
    word = _get_word(parse, start)
    if _NUMBER.fullmatch(word):
        value = Decimal(word.replace(",", ""))
    elif word in lexicon.NUMBERS and (word != "one" or parse[start].dep_ in ("nummod", "compound")):
        value = Decimal(lexicon.NUMBERS[word])
    else:
        return None
    end = start + 1
    if _get_word(parse, end) in lexicon.MULTIPLIERS:
        value = (value * lexicon.MULTIPLIERS[_get_word(parse, end)]).normalize()
        end += 1
    return end, f"{value:f}"


def _match_quantity(parse: Any, start: int) -> SpanMatch:
    """Match a quantity such as "$5 million", "3 pct", "two-year" or a bare number."""
    has_symbol = _get_word(parse, start) in lexicon.CURRENCIES and not parse[start].is_alpha
    if not (number := _match_number(parse, start + has_symbol)):
        return None
    end, value = number
    if has_symbol:
        unit = lexicon.CURRENCIES[_get_word(parse, start)]
        return end, Node("monetary-quantity").add("quant", value).add("unit", Node(unit))
    unit_index = end + 1 if _get_word(parse, end) == "-" else end
    unit = parse[unit_index].lemma_.lower() if unit_index < len(parse) else ""
    if unit in lexicon.PERCENT or (unit, _get_word(parse, unit_index + 1)) == ("per", "cent"):
        unit_length = 2 if unit == "per" else 1
        return unit_index + unit_length, Node("percentage-entity").add("value", value)
    concept = "monetary-quantity" if unit in lexicon.CURRENCIES else lexicon.UNITS.get(unit)
    if concept:
        unit = lexicon.CURRENCIES.get(unit, unit)
        return unit_index + 1, Node(concept).add("quant", value).add("unit", Node(unit))
    return end, value


def _match_approximation(parse: Any, start: int) -> SpanMatch:
    """Match an approximate quantity such as "more than 700"."""
    for word_count in (2, 1):
        words = "-".join(_get_word(parse, start + offset) for offset in range(word_count))
        if words in lexicon.APPROXIMATORS and (match := _match_quantity(parse, start + word_count)):
            return match[0], Node(words).add("op1", match[1])
    return None


def _get_month_number(token: Any) -> int | None:
    return None if token.pos_ in ("AUX", "VERB") else _MONTH_NUMBERS.get(token.lower_.rstrip("."))


def _match_date(parse: Any, start: int) -> SpanMatch:
    """Match any sequence of a weekday, a month, a day, a year and a part of the day."""
    date, end = Node("date-entity"), start
    for index in range(start, min(start + 6, len(parse))):
        word = _get_word(parse, index)
        next_token = parse[min(index + 1, len(parse) - 1)]
        digits = _ORDINAL.sub(r"\1", word)
        number = int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 5 else 0
        edge: tuple[str, Node | str]
        if word == "," and date.get("day"):
            continue
        if word in WEEKDAYS:
            edge = "weekday", Node(word)
        elif word in lexicon.DAY_PERIODS and date.edges:
            edge = "dayperiod", Node(word)
        elif month := _get_month_number(parse[index]):
            edge = "month", str(month)
        elif 1 <= number <= 31 and (date.get("month") or _get_month_number(next_token)):
            edge = "day", str(number)
        elif 1800 <= number <= 2100 and (date.edges or parse[index].ent_type_ == "DATE"):
            edge = "year", str(number)
        else:
            break
        if date.get(edge[0]):
            break
        date.add(*edge)
        end = index + 1
    return (end, date) if date.edges else None


def _match_ordinal(parse: Any, start: int) -> SpanMatch:
    word = _get_word(parse, start)
    if word in lexicon.ORDINALS and parse[start].dep_ == "amod":
        word = f"{lexicon.ORDINALS.index(word) + 1}th"
    match = _ORDINAL.fullmatch(word)
    return (start + 1, Node("ordinal-entity").add("value", match[1])) if match else None


def _match_name(parse: Any, start: int) -> SpanMatch:
    """Match one of spaCy's entities, or a sequence of proper nouns that spaCy missed."""
    first_token, label = parse[start], parse[start].ent_type_
    if first_token.lower_ in ("the", "'s") or first_token.is_punct:
        return None

    def continues_name(token: Any) -> bool:
        if label in lexicon.ENTITY_TYPES:
            return token.i == start or token.ent_iob_ == "I"
        is_unlabelled = (
            token.ent_type_ not in lexicon.ENTITY_TYPES and token.lower_ not in lexicon.OFFICES
        )
        return (
            is_unlabelled
            and token.pos_ == "PROPN"
            and not token.is_lower
            and not _get_month_number(token)
        )

    end = next((token.i for token in parse[start:] if not continues_name(token)), len(parse))
    while end > start and (parse[end - 1].tag_ == "POS" or parse[end - 1].is_punct):
        end -= 1
    words = parse[start:end].text.split()
    if not words or first_token.lower_ in WEEKDAYS:
        return None
    concept = lexicon.ENTITY_TYPES.get(label, "person" if len(words) == 1 else "organization")
    cues = [lexicon.NAME_CUES[word] for word in map(str.lower, words) if word in lexicon.NAME_CUES]
    if words[-1].title() in lexicon.COUNTRIES:
        concept = "country"
        words[-1] = lexicon.COUNTRIES[words[-1].title()]
    elif words[-1].lower() in lexicon.COUNTRY_WORDS and label != "ORG":
        concept = "country"
    elif cues and (label != "PERSON" or cues[-1] == "company"):
        concept = cues[-1]
    return end, Node(concept).add("name", make_list_node("name", map(quote_constant, words)))


def find_spans(parse: Any) -> Iterator[tuple[Any, Node | str]]:
    """Yield each span of the spaCy document `parse`, left to right, with its subgraph or number."""
    start = 0
    while start < len(parse):
        matchers = [_match_date, _match_approximation, _match_quantity, _match_ordinal]
        is_entity = parse[start].ent_type_ in lexicon.ENTITY_TYPES
        matchers = [_match_name, *matchers] if is_entity else [*matchers, _match_name]
        matches = filter(None, (matcher(parse, start) for matcher in matchers))
        end, value = next(matches, (start + 1, ""))
        if value:
            yield parse[start:end], value
        start = end
