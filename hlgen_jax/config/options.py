"""The column options, and the conversion of options and overrides to `section.key=value`."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from hlgen_jax.core.errors import UserError

# `section.key=value` strings, as for `--set`, or a mapping from `section.key` to a value.
Overrides = Mapping[str, object] | Collection[str] | None

# The `data.*` settings that every command and function that reads articles takes, with their help.
COLUMN_OPTIONS = {
    "text_column": "The column or key that has the article.",
    "headline_column": "The column or key that has the headline.",
    "id_column": "The column or key that has the id.",
    "encoding": "The encoding of text that is not in UTF-8, UTF-16 or Windows-1252.",
}
# With the one that is needed only to split a corpus.
CORPUS_COLUMN_OPTIONS = COLUMN_OPTIONS | {
    "date_column": "The column or key that has the date, under data.split_by=date."
}


def format_overrides(overrides: Overrides) -> list[str]:
    """Return `overrides` as `section.key=value` strings.

    >>> format_overrides({"train.epochs": 3, "train.validate_every": None})
    ['train.epochs=3', 'train.validate_every=None']
    """
    if isinstance(overrides, Mapping):
        return [f"{key}={value}" for key, value in overrides.items()]
    return [overrides] if isinstance(overrides, str) else list(map(str, overrides or ()))


def format_options(section: str, options: Mapping[str, object]) -> list[str]:
    """Return the overrides of `section` for the `options` that are neither None nor empty."""
    return [
        f"{section}.{name}={value}" for name, value in options.items() if value not in (None, "")
    ]


def check_option_names(names: Iterable[str], known_names: Collection[str]) -> None:
    """Raise `UserError` if one of `names` is not in `known_names`."""
    for name in names:
        if name not in known_names:
            hint = "".join(f" Did you mean {n}?" for n in get_close_matches(name, known_names, 1))
            raise UserError(f"Unknown option {name!r}: use one of {', '.join(known_names)}.{hint}")


def list_decode_overrides(overrides: Overrides, options: Mapping[str, object]) -> list[str]:
    """Return `overrides`, which must all be `decode.*`, and then those for `options`."""
    assignments = format_overrides(overrides)
    for assignment in assignments:
        if not assignment.strip().startswith("decode."):
            raise UserError(f"--set must be decode.KEY=VALUE for decoding, got {assignment!r}.")
    return assignments + format_options("decode", options)
