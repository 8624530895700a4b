"""The key file, which maps each item of a sheet to the systems that wrote its headline."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import write_text_atomically
from hlgen_jax.core.remote import get_local_copy

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class KeyEntry:
    """One system's headline for one article. `item` is None if the system failed on it."""

    system: str
    # The article's number in the sheet, and its id in the input.
    article_number: int
    article_id: str
    item: str | None
    headline: str
    is_warned: bool


@dataclass(frozen=True)
class ReviewKey:
    """The systems in display order, and their headlines."""

    systems: list[str]
    # The subset of `systems` that may have any number of headlines for an article.
    candidate_systems: list[str]
    entries: list[KeyEntry]

    def list_items(self) -> list[str]:
        """Return the items that need a label, in the sheet's order."""
        return sorted({entry.item for entry in self.entries if entry.item})


def save_key(path: Path, key: ReviewKey) -> None:
    """Write `key` to `path` as JSON."""
    write_text_atomically(path, json.dumps({"version": _FORMAT_VERSION} | asdict(key), indent=1))


def load_key(path: Path) -> ReviewKey:
    """Read a file that `save_key` wrote."""
    if not path.exists():
        raise UserError(f"No key file at {path}: give --key, the file created with the sheet.")
    try:
        values = json.loads(get_local_copy(path).read_bytes())
        if values["version"] != _FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {values['version']!r}, expected {_FORMAT_VERSION}: "
                "use the version of hlgen that created it."
            )
        entries = [KeyEntry(**entry) for entry in values["entries"]]
        return ReviewKey(values["systems"], values["candidate_systems"], entries)
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} is not a review key: give --key, the file created with the sheet."
        ) from error
