"""Explicit discourse markers (Zhang et al. 2020, "Discourse markers")."""

import re

# Markers that link to the previous sentence only at the start of a sentence.
_OPENERS = (
    "and|but|or|so|yet|still|also|then|thus|hence|again|besides|rather|next|later|earlier|finally"
    "|indeed|overall|separately|afterwards?|that said|even so|after that|since then|in all"
)
# Markers that also link to it between commas.
_ADVERBIALS = (
    "however|meanwhile|instead|moreover|furthermore|nevertheless|nonetheless|therefore|though"
    "|consequently|accordingly|additionally|similarly|likewise|conversely|otherwise|subsequently"
    "|in addition|in contrast|by contrast|in fact|in turn|in response|in particular|in short"
    "|in other words|in the meantime|as a result|for example|for instance|on the other hand"
    "|at the same time|by comparison"
)
_MARKER = re.compile(rf"""^(?:["'(] )*(?:{_OPENERS}|{_ADVERBIALS}) |, (?:{_ADVERBIALS}) [,.]""")


def has_marker(sentence: list[str]) -> bool:
    """Return whether a discourse marker connects `sentence` to the previous sentence.

    >>> has_marker(["But", "talks", "failed"]), has_marker(["Slow", "but", "sure"])
    (True, False)
    """
    return _MARKER.search(" ".join(sentence).lower()) is not None
