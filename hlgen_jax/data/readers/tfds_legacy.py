"""The TFDS fingerprint of releases before 0.8, which their runs need in order to resume."""

from pathlib import Path

from hlgen_jax.config import DataConfig
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import hash_json
from hlgen_jax.data.readers.tfds import find_builder, get_tfds_name, parse_inline_columns
from hlgen_jax.data.readers.tfds_features import select_features


def compute_legacy_fingerprint(path: Path) -> str:
    """Hash the dataset's name, features and sizes. Return "" if old releases could not read it."""
    name = get_tfds_name(path) or ""
    info = find_builder(name).info
    try:
        features = select_features(name, info.features, parse_inline_columns(path), DataConfig())
    except UserError:
        return ""
    if "id" in features and info.features["id"].np_dtype not in (str, object):
        del features["id"]
    sizes = {
        split: (split_info.num_examples, int(split_info.num_bytes))
        for split, split_info in info.splits.items()
    }
    return hash_json((info.full_name, features, sizes))
