"""The warning that tells an editor which words of a doubtful headline to check."""

import re
from collections.abc import Sequence

from hlgen_jax.checking.features import Features
from hlgen_jax.checking.network import SupportNetwork

# A reason is given only if removing its features lowers the word's fault logit by this much.
_MIN_CONTRIBUTION = 0.1
_DEFAULT_TEMPLATE = "check that {phrase} reads well and says what the article says"
# Each reason's message, and a pattern for the names of its features.
_REASONS = {
    template: re.compile(pattern)
    for template, pattern in {
        "{word} is not in the article": "match=none",
        "{word} is repeated": "repeated_word",
        "the article may say the opposite of {word}": "only_antonym",
        "the article may not support the negation in {phrase}": "negation_added",
        "the article may negate {word}": "negation_dropped=near",
        "the article may give {word} only as a plan, a request or a claim": "verb_qualifier",
        "check who does what in {clause}": (
            "subject=(follows|elsewhere)|arguments_inverted=True|object_precedes|subject_gap"
        ),
        "{phrase} joins words that the article has in different sentences": "never_in_one",
        "check what {word} counts in the article": "number_(unit|verb)_kept=False",
        "the headline may be cut short at {ending}": (
            "dangling|unpaired_quote|always_modifier&True|last_tag=(POSS|ADJ)"
        ),
        "{phrase} has a symbol that is unusual in a headline": "has_symbol",
        "the headline may lack a verb near {phrase}": "no_verb",
    }.items()
}


def _choose_template(row: Features, network: SupportNetwork) -> str:
    """Return the template of the reason that adds most to the fault logit of `row`."""
    ablated_rows = [
        {name: value for name, value in row.items() if not pattern.match(name)}
        for pattern in _REASONS.values()
    ]
    logits = network.predict_word_logits([row, *ablated_rows]).mean(-1)
    contributions = logits[0] - logits[1:]
    if contributions.max() < _MIN_CONTRIBUTION:
        return _DEFAULT_TEMPLATE
    return list(_REASONS)[contributions.argmax()]


def describe_doubt(
    headline: str, spellings: Sequence[str], rows: dict[int, Features], network: SupportNetwork
) -> str:
    """Return the warning for the most doubtful word of `headline`, whose words are `spellings`.

    `rows` maps the index of each content word in `spellings` to its features.
    """
    spans, offset = [], 0
    for spelling in spellings:
        start = headline.index(spelling, offset)
        offset = start + len(spelling)
        spans.append((start, offset))

    def quote_words(first: int, last: int) -> str:
        return '"' + headline[spans[first][0] : spans[last][1]].replace('"', "") + '"'

    indices = list(rows)
    worst = int(network.predict_word_logits(list(rows.values())).mean(-1).argmax())
    index = indices[worst]
    previous, following = indices[max(0, worst - 1)], indices[min(worst + 1, len(indices) - 1)]
    return _choose_template(rows[index], network).format(
        word=quote_words(index, index),
        phrase=quote_words(previous, index if worst else following),
        clause=quote_words(previous, following),
        ending=quote_words(previous, len(spellings) - 1),
    )
