"""The records that an existing run was trained on: from the cache, or else rebuilt."""

import logging
import math
from dataclasses import replace
from pathlib import Path

from hlgen_jax.config import Experiment
from hlgen_jax.core.files import get_cache_directory, hash_json
from hlgen_jax.data.readers.splits import Corpus, open_corpus
from hlgen_jax.data.readers.tfds import get_tfds_name
from hlgen_jax.data.readers.tfds_legacy import compute_legacy_fingerprint
from hlgen_jax.data.records.fingerprints import get_inputs_hash, hash_featurizer_code, hash_inputs
from hlgen_jax.data.records.origin import RecordsOrigin, have_same_tokens
from hlgen_jax.data.records.preparation import Preparation, load_records
from hlgen_jax.data.records.store import Records, is_records

log = logging.getLogger(__name__)


def _has_same_inputs(
    data: Path | None, corpus: Corpus, config: Experiment, origin: RecordsOrigin
) -> bool:
    def matches_origin(candidate: Corpus) -> bool:
        inputs_hash = hash_inputs(candidate, config, config.model.features, origin.inherited)
        return inputs_hash == get_inputs_hash(origin.fingerprint)

    if matches_origin(corpus):
        return True
    if data is None or get_tfds_name(data) is None:
        return False
    return matches_origin(replace(corpus, fingerprint=compute_legacy_fingerprint(data)))


def _rebuild_records(
    corpus: Corpus, config: Experiment, origin: RecordsOrigin, deadline: float
) -> Records:
    log.warning(
        "The records that the run was trained on are not in %s. Rebuilding them with the run's "
        "vocabularies and this version's text cleaning.",
        get_cache_directory("records"),
    )
    inputs_hash = get_inputs_hash(origin.fingerprint)
    code_hash = hash_featurizer_code(config.build_featurizer())
    fingerprint = f"{inputs_hash}-{code_hash}"
    if fingerprint != origin.fingerprint or is_records(
        get_cache_directory("records") / fingerprint
    ):
        # A new run must not find these records, since it builds new vocabularies.
        tokens = {name: vocabulary.tokens for name, vocabulary in origin.vocabularies.items()}
        fingerprint = f"{inputs_hash}-{hash_json([code_hash, corpus.fingerprint, tokens])}"
    directory = get_cache_directory("records") / fingerprint
    preparation = Preparation(
        corpus, config, directory, origin.vocabularies, fingerprint=fingerprint
    )
    records = preparation.finish(deadline=deadline)
    if origin.held_out not in ("", records.held_out):
        log.warning(
            "The rebuilt records hold out other articles, so the run may have been trained on some "
            "of them: score it on a separate test file."
        )
    return records


def load_run_records(
    data: Path | None, config: Experiment, origin: RecordsOrigin, deadline: float = math.inf
) -> Records:
    """Return the run's records if `data` is its raw data, and else those of `load_records`."""
    if data is None or not is_records(data):
        corpus = open_corpus(data, config.data)
        if _has_same_inputs(data, corpus, config, origin):
            directory = get_cache_directory("records") / origin.fingerprint
            records = Records(directory) if is_records(directory) else None
            if records and have_same_tokens(records.vocabularies, origin.vocabularies):
                log.info("The records are in %s", directory)
                return records
            return _rebuild_records(corpus, config, origin, deadline)
    return load_records(data, config, deadline, origin.inherited)
