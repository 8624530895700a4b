"""Maps TFDS features to article fields, and converts an example to an `Article`."""

import re
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from hlgen_jax.config import DataConfig
from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError

_DEFAULT_FEATURES = {
    "gigaword": {"text": "document", "headline": "summary"},
    "newsroom": {"text": "text", "headline": "title"},
    "ag_news_subset": {"text": "description", "headline": "title"},
}


def _iterate_scalar_features(features: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the path and dtype of each scalar feature. A nested path is as in `story/body`."""
    import tensorflow_datasets as tfds

    for key, feature in features.items():
        if isinstance(feature, tfds.features.FeaturesDict):
            yield from _iterate_scalar_features(feature, f"{prefix}{key}/")
        elif feature.shape == ():
            yield prefix + key, feature.np_dtype


def select_features(
    name: str, features: Any, inline_columns: Mapping[str, str], config: DataConfig
) -> dict[str, str]:
    """Return the feature path for each `Article` field that dataset `name` provides.

    `inline_columns` are the `,text=FIELD` and `,headline=FIELD` parts of `--data`.
    """
    dtypes = dict(sorted(_iterate_scalar_features(features)))
    text_paths = [path for path, dtype in dtypes.items() if dtype in (str, object)]
    defaults = {"text": "text", "headline": "headline"}
    defaults |= _DEFAULT_FEATURES.get(re.split("[/:]", name)[0], {})
    if "id" in dtypes:
        defaults["id"] = "id"
    if config.split_by == "date":
        defaults["date"] = "date"

    selected = {}
    for field in ("text", "headline", "id", "date"):
        option = getattr(config, f"{field}_column")
        path = inline_columns.get(field, option or defaults.get(field))
        if option and option != path:
            raise UserError(
                f"--{field}-column {option} contradicts {field}={path} in --data: give only one."
            )
        if path is None:
            continue
        candidates = text_paths if field in ("text", "headline") else list(dtypes)
        if path not in candidates:
            raise UserError(
                f"{name} has no feature {path!r} that can be the {field}: give --{field}-column "
                f"with one of its features ({', '.join(candidates) or 'it has none'})."
            )
        selected[field] = path
    return selected


def extract_values(example: Mapping[str, Any], feature_paths: Mapping[str, str]) -> dict[str, Any]:
    """Return each field's value in `example` as bytes, a Python number, or None if it is absent."""
    values = {
        field: reduce(getitem, path.split("/"), example) for field, path in feature_paths.items()
    }
    return {
        field: value.item() if isinstance(value, np.generic) else value
        for field, value in values.items()
    }


def build_article(values: Mapping[str, Any], encoding: str, location: str) -> Article:
    """Convert the result of `extract_values`. An integer id stays an integer."""
    try:
        decoded = {
            field: value.decode(encoding) if isinstance(value, bytes) else value
            for field, value in values.items()
            if value is not None
        }
    except UnicodeDecodeError:
        return Article("", error=f"{location}: an example is not {encoding}; give --encoding")
    except LookupError as error:
        raise UserError(f"No encoding {encoding}: give one such as cp1250.") from error
    article_id = decoded.get("id")
    return Article(
        decoded.get("text", ""),
        decoded.get("headline", ""),
        article_id if isinstance(article_id, str | int | None) else str(article_id),
        date=str(decoded.get("date", "")),
    )
