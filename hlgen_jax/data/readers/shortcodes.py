"""Removes WordPress shortcodes, and keeps editorial brackets such as [sic] or [the mayor]."""

import re

_SHORTCODE = re.compile(r"\[(?P<slash>/?)(?P<name>[a-z][\w-]*+)(?P<attributes>[\s/][^\[\]]*)?\]")
_END_SHORTCODE = re.compile(r"\[/([a-z][\w-]*)\]")
_ATTRIBUTE = re.compile(r"\w=\S")
_QUOTED_VALUE = re.compile(r"""=["'“”&]""")
_PRECEDING_WORD = re.compile(r"[\w,] \Z")
_STANDALONE_NAMES = {"gallery", "playlist"}
# These shortcodes enclose a caption, a URL or code.
_MEDIA_NAME = re.compile(
    r"(?:\w*_)?(?:caption|embed|video|audio|gallery|playlist|youtube|vimeo|tweet|image|button|"
    r"raw_html|raw_js)"
)


def _is_editorial_insertion(match: re.Match[str]) -> bool:
    """Whether `match` is a word of a sentence, as in "the [gallery] shut" or "[where n=30]"."""
    attributes = match["attributes"]
    has_shortcode_attributes = attributes and (
        "_" in match["name"]
        or _QUOTED_VALUE.search(attributes)
        or _MEDIA_NAME.fullmatch(match["name"])
    )
    follows_word = _PRECEDING_WORD.search(match.string, max(0, match.start() - 2), match.start())
    return bool(follows_word and not has_shortcode_attributes)


def remove_shortcodes(text: str) -> str:
    """Remove each shortcode, and the content of those that enclose a caption or media.

    >>> remove_shortcodes('[caption id="1"]A gull[/caption][b]He[/b] [the mayor] left.').strip()
    'He [the mayor] left.'
    """
    if "[" not in text:
        return text
    enclosing_names = set(_END_SHORTCODE.findall(text))
    chunks: list[str] = []
    media_start_indices: dict[str, int] = {}
    position = 0
    for match in _SHORTCODE.finditer(text):
        name = match["name"]
        attributes = match["attributes"] or ""
        if name not in enclosing_names and _is_editorial_insertion(match):
            continue
        is_known = name in enclosing_names or (name in _STANDALONE_NAMES and not attributes)
        is_link = text.startswith("(", match.end())
        if is_link or not (is_known or "_" in name or _ATTRIBUTE.search(attributes)):
            continue
        chunks.append(text[position : match.start()])
        position = match.end()
        is_media = bool(_MEDIA_NAME.fullmatch(name))
        if is_media and not match["slash"]:
            media_start_indices[name] = len(chunks)
        elif name in media_start_indices:
            del chunks[media_start_indices.pop(name) :]
        # Page builders put their blocks side by side, with no whitespace between them.
        if is_media or ("_" in name and text.startswith("[", position)):
            chunks.append("\n\n")
    return "".join([*chunks, text[position:]]).strip() if chunks else text
