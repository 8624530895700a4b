"""A corpus to a records directory."""

import json
import logging
import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

from hlgen_jax.config import Experiment
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import (
    get_cache_directory,
    list_visible_names,
    remove_directory,
    remove_temporary_files,
    write_text_atomically,
)
from hlgen_jax.core.locks import lock_directory
from hlgen_jax.data.readers.splits import Corpus, open_corpus
from hlgen_jax.data.records import report, store
from hlgen_jax.data.records.fingerprints import compute_fingerprint, get_inputs_hash
from hlgen_jax.data.records.scan import SCAN_FILE, scan_corpus
from hlgen_jax.data.records.shards import write_records
from hlgen_jax.data.records.staging import Chunk, collect_chunks, featurize_chunk
from hlgen_jax.data.records.store import Manifest, Records
from hlgen_jax.data.records.workers import WorkerPool
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.data.text.vocabulary_files import VOCABULARY_FILES

log = logging.getLogger(__name__)

# `_PARTIAL` has a work directory for each fingerprint. `_HAS_PARTS` marks one that `--part` jobs
# have written to, which a job with other settings must not delete.
_PARTIAL, _HAS_PARTS = ".partial", "parts"


def load_records(
    data: Path | None,
    config: Experiment,
    deadline: float = math.inf,
    vocabularies: Vocabularies | None = None,
) -> Records:
    """Open prepared records, or prepare raw data into the cache unless it is there already.

    Any `vocabularies` are another run's, which the records must use.
    """
    vocabularies = config.model.add_pretrained_vocabularies(vocabularies or {})
    if data is not None and store.is_records(data):
        records = Records(data)
        records.check_compatible(config, vocabularies)
        return records
    corpus = open_corpus(data, config.data)
    name = compute_fingerprint(corpus, config, config.build_featurizer(), vocabularies)
    directory = get_cache_directory("records") / name
    return Preparation(corpus, config, directory, vocabularies).finish(deadline=deadline)


class Preparation:
    """Prepares one records directory. Several jobs may work on it, and any may be killed."""

    def __init__(
        self,
        corpus: Corpus,
        config: Experiment,
        output: Path,
        vocabularies: Vocabularies | None = None,
        others: Sequence[Experiment] = (),
        fingerprint: str | None = None,
        keep_outdated: bool = False,
    ) -> None:
        """The records also get the features of any `others`, and so serve those configs too.

        `fingerprint` replaces the computed one. With `keep_outdated`, records that other code
        prepared from the same inputs count as done.
        """
        if "train" not in corpus.splits:
            raise UserError(
                f"The data has {' and '.join(corpus.splits)} files only: add a train.jsonl."
            )
        featurizer = config.build_featurizer()
        features, definitions = dict.fromkeys(featurizer.features), dict(featurizer.definitions)
        for other in others:
            other_subwords = other.model.featurizer_class.subword_classes
            store.check_same_subwords(featurizer.subword_classes, other_subwords, "prepare each")
            if setting := store.find_differing_setting(other, config):
                raise UserError(
                    f"Only some of the configs have {setting}: --set it, or prepare each."
                )
            features |= dict.fromkeys(other.model.features)
            definitions |= other.model.define_features()
        self._featurizer = replace(featurizer, features=tuple(features), definitions=definitions)
        self._corpus, self._config, self._output = corpus, config, output
        self._given_vocabularies = config.model.add_pretrained_vocabularies(vocabularies or {})
        self._keep_outdated = keep_outdated
        self._fingerprint = fingerprint or compute_fingerprint(
            corpus, self._config, self._featurizer, self._given_vocabularies
        )
        self._work_directory = output / _PARTIAL / f"{store.FORMAT_VERSION}-{self._fingerprint}"

    def _is_done(self) -> bool:
        """Return whether the records exist. Raise `UserError` if the output has other content."""
        # In this order, since another job writes the manifest and then removes its scan.
        has_other_files = (
            list_visible_names(self._output) and not (self._work_directory / SCAN_FILE).exists()
        )
        if store.is_records(self._output):
            stored = Records(self._output).manifest.fingerprint
            if get_inputs_hash(stored) == get_inputs_hash(self._fingerprint):
                if stored == self._fingerprint or self._keep_outdated:
                    return True
                raise UserError(
                    f"{self._output} holds records of this data that another version of hlgen_jax "
                    "or its libraries prepared: choose a new --output, or add --keep-outdated."
                )
            has_other_files = True
        if has_other_files:
            raise UserError(f"{self._output} holds something else: choose a new or empty --output.")
        for name in list_visible_names(self._work_directory.parent) - {self._work_directory.name}:
            if (self._work_directory.parent / name / _HAS_PARTS).exists():
                raise UserError(
                    f"{self._output} holds parts of other data, settings or code: use the "
                    f"same, or delete {self._work_directory.parent / name}."
                )
        return False

    def _featurize_chunks(self, part: slice, workers: int | None, deadline: float) -> list[Chunk]:
        with closing(WorkerPool(workers)) as pool:
            settings = store.PreparationSettings(self._config.text, self._config.data)
            chunks = scan_corpus(self._corpus, settings, self._work_directory, pool, deadline)[part]
            if part != slice(None) and not (self._work_directory / _HAS_PARTS).exists():
                (self._work_directory / _HAS_PARTS).write_bytes(b"")
            if "tree" in self._featurizer.features and self._config.text.amr_parser == "amrlib":
                pool = WorkerPool(1)  # Its model fills the GPU or the cores by itself.
            staged = pool.map(featurize_chunk, ((c, self._featurizer, deadline) for c in chunks))
            return collect_chunks("Preparing", staged, sum(len(c.keys) for c in chunks), deadline)

    def prepare_part(self, part: slice, workers: int | None = None) -> None:
        """Parse this slice of the chunks, and leave the rest to other jobs. It takes no lock."""
        try:
            if not self._is_done():
                self._featurize_chunks(part, workers, math.inf)
        except FileNotFoundError:
            if not self._is_done():  # Otherwise `finish` has completed, and removed the chunks.
                raise

    def finish(self, workers: int | None = None, deadline: float = math.inf) -> Records:
        """Do the remaining work, overwriting nothing. The manifest is written last."""
        if not self._is_done():
            self._output.mkdir(parents=True, exist_ok=True)
            # A second job for the same records waits here for the first.
            with lock_directory(self._output, wait=True):
                if not self._is_done():
                    remove_temporary_files(self._output)
                    self._write_records(self._featurize_chunks(slice(None), workers, deadline))
        remove_directory(self._work_directory.parent)
        log.info("The records are in %s", self._output)
        return Records(self._output)

    def _write_records(self, chunks: list[Chunk]) -> None:
        counts, findings = report.summarize_chunks(chunks)
        report.log_report(counts, findings)
        try:
            shards, statistics = write_records(
                chunks, self._config, self._given_vocabularies, self._output
            )
        except BaseException:  # So that other settings find the directory empty.
            for pattern in ("*.arrow", *VOCABULARY_FILES):
                for path in self._output.glob(pattern):
                    path.unlink()
            raise
        manifest = Manifest(
            format_version=store.FORMAT_VERSION,
            fingerprint=self._fingerprint,
            synthetic=self._corpus.synthetic,
            settings=store.get_preparation_settings(self._config),
            features=list(self._featurizer.features),
            shards=shards,
            counts=counts,
            report=findings | {"cut": list(self._corpus.derived_splits)} | statistics,
        )
        write_text_atomically(self._output / store.MANIFEST, json.dumps(asdict(manifest), indent=2))
