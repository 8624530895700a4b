"""The run directory: a description and vocabularies that make its checkpoints self-contained."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from hlgen_jax.config import Experiment, from_dict
from hlgen_jax.config.registry import find_pretrained_family
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import (
    RUN_FILE_NAME,
    hash_json,
    is_remote,
    list_visible_names,
    write_atomically,
    write_text_atomically,
)
from hlgen_jax.core.locks import LockBusyError, lock_directory
from hlgen_jax.data.records.origin import RecordsOrigin
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.data.text.vocabulary_files import load_vocabularies, save_vocabularies
from hlgen_jax.models.base.params import build_model
from hlgen_jax.models.base.tokenizer import TokenizerAdapter
from hlgen_jax.storage.checkpoints import (
    get_checkpoint_directory,
    list_checkpoint_steps,
    read_metadata,
)

FORMAT_VERSION = 2
_SEEN = "seen.npz"
# The fields of a description that an earlier release may not have written.
_OPTIONAL = ("graphs", "base", "shared", "held_out", "case", "articles", "history", "diverged_at")
# Runs store their base's identity, so a setting that is newer than format 2 must leave it alone.
_NOT_IN_IDENTITY = ("shard_weights", "weight_decay", "schedule", "select")
# These are part of the identity only where an extension is named.
_EXTENSION_DEFAULTS = {"graph_builder": "", "loss_term": "", "loss_weight": 1.0}


@dataclass(frozen=True)
class Run:
    """A run directory's description. `data` is its records' fingerprint, if it has trained."""

    directory: Path
    config: Experiment
    vocabularies: Vocabularies
    data: str
    synthetic: bool
    # The sources of the AMR graphs that it trains on.
    graphs: list[str] = field(default_factory=list)
    # The `identity` of the run that it started from.
    base: str | None = None
    # The vocabularies that it took from that run, if there is one.
    shared: list[str] = field(default_factory=lambda: ["source", "headline"])
    # The `held_out` of its records.
    held_out: str = ""
    # How its training headlines use capitals: "sentence", "title" or "upper".
    case: str = "sentence"
    # The size of corpus that its config was chosen for: its base's, if it has a base.
    articles: int = 0
    # The settings and records of its earlier steps, where they differ. See `storage.history`.
    history: list[dict[str, Any]] = field(default_factory=list)
    # The step of its `latest` checkpoint when its loss last turned NaN or infinite.
    diverged_at: int | None = None

    @property
    def identity(self) -> str:
        """A hash of what determined its best weights. Moving the run does not change it."""
        best = list_checkpoint_steps(self.directory, "best")[-1:]
        model, train = map(_get_identifying_settings, (self.config.model, self.config.train))
        return hash_json((self.data, self.base, model, train, best))

    @property
    def pretrained(self) -> Vocabularies:
        """The vocabularies of its pretrained model, with which its data is prepared offline."""
        return {name: each for name, each in self.vocabularies.items() if each.is_pretrained}

    @property
    def records_origin(self) -> RecordsOrigin:
        """What finds or rebuilds the records that it was trained on."""
        shared = {name: self.vocabularies[name] for name in self.shared if self.base}
        return RecordsOrigin(self.data, self.held_out, self.vocabularies, shared | self.pretrained)

    @classmethod
    def load(cls, directory: Path) -> "Run":
        """Read the description of an existing run."""
        stored = _read_description(directory)
        config = from_dict(Experiment, stored.pop("config"))
        try:
            vocabularies = load_vocabularies(directory)
        except (FileNotFoundError, ValueError) as error:
            raise UserError(
                f"The vocabularies in {directory} are damaged: copy them again."
            ) from error
        return cls(directory, config, vocabularies, **stored)

    @classmethod
    def from_pretrained(cls, name: str) -> "Run":
        """Describe the pretrained model of this name or directory as a run with no training."""
        if not (family := find_pretrained_family(name)):
            raise UserError(f"No pretrained model at {name}.")
        config = family.describe_pretrained(name)
        vocabularies = config.model.add_pretrained_vocabularies({})
        return cls(Path(name), config, vocabularies, data="", synthetic=False)

    def build_tokenizer_adapter(self) -> TokenizerAdapter:
        """Return the search's view of the run's vocabulary."""
        adapter_class = build_model(self.config, self.vocabularies).tokenizer_adapter_class
        return adapter_class(self.config.text, self.vocabularies, self.case)

    def create(self) -> None:
        """Write the description and the vocabularies of a run that has no checkpoint yet."""
        if (self.directory / RUN_FILE_NAME).exists():
            _read_description(self.directory)  # Never overwrite another program's file.
        self.store()
        save_vocabularies(self.vocabularies, self.directory)
        if is_remote(self.directory):  # Resuming looks for this directory, which needs an object.
            (get_checkpoint_directory(self.directory, "latest") / ".keep").write_bytes(b"")

    def store(self) -> None:
        """Write the description."""
        description = {
            "format_version": FORMAT_VERSION,
            "config": asdict(self.config),
            "data": self.data,
            "synthetic": self.synthetic,
            **{name: getattr(self, name) for name in _OPTIONAL},
        }
        write_text_atomically(self.directory / RUN_FILE_NAME, json.dumps(description, indent=2))

    def read_metrics(self) -> dict[str, float]:
        """Return its step count, and any `edge_density` of its best weights."""
        steps = {name: list_checkpoint_steps(self.directory, name) for name in ("latest", "best")}
        best = read_metadata(self.directory, "best", steps["best"][-1])
        metrics: dict[str, float] = {"steps": max(steps["latest"] + steps["best"])}
        density = best.get("valid_edge_density")
        return metrics if density is None else metrics | {"edge_density": density}

    def read_seen_hashes(self) -> dict[str, np.ndarray]:
        """Return the text hashes of its articles, by split. Releases before 0.3 kept none.

        `test`, which releases before 0.8 lack, has those that it and all its bases held out.
        """
        try:
            with np.load(io.BytesIO((self.directory / _SEEN).read_bytes())) as stored:
                return dict(stored)
        except FileNotFoundError:
            return {}
        except (ValueError, EOFError, BadZipFile) as error:
            raise UserError(f"{self.directory / _SEEN} is damaged: copy it again.") from error

    def store_seen_hashes(self, hashes: Mapping[str, np.ndarray]) -> None:
        """Write the hashes that `read_seen_hashes` returns."""
        with (
            write_atomically(self.directory / _SEEN) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            unique: dict[str, Any] = {split: np.unique(each) for split, each in hashes.items()}
            np.savez(file, **unique)


def _get_identifying_settings(section: Any) -> dict[str, Any]:
    return {
        key: value
        for key, value in asdict(section).items()
        if key not in _NOT_IN_IDENTITY and (key, value) not in _EXTENSION_DEFAULTS.items()
    }


def _read_description(directory: Path) -> dict[str, Any]:
    try:
        stored = json.loads((directory / RUN_FILE_NAME).read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise UserError(f"A newer hlgen_jax wrote {directory}: upgrade to read it.")
        optional_keys = filter(stored.__contains__, _OPTIONAL)
        return {key: stored[key] for key in ("config", "data", "synthetic", *optional_keys)}
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{directory} is not a complete run directory: give one from `train`."
        ) from error


@contextmanager
def lock_run(directory: Path) -> Iterator[None]:
    """Lock `directory` for one job."""
    directory.mkdir(parents=True, exist_ok=True)
    names = list_visible_names(directory)
    if RUN_FILE_NAME not in names and names:
        raise UserError(f"{directory} holds other files: choose a new or empty --workdir.")
    try:
        with lock_directory(directory, wait=False):
            yield
    except LockBusyError as error:
        raise UserError(
            f"Another job is training in {directory}: choose another --workdir."
        ) from error
