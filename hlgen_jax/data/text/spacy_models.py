"""spaCy's trained pipeline, which is optional and a separate download."""

import os
from functools import cache
from typing import Any

from hlgen_jax.core.errors import UserError


def get_spacy_model_name() -> str:
    """Return the name or directory of spaCy's model."""
    return os.environ.get("HLGEN_SPACY_MODEL") or "en_core_web_sm"


@cache
def load_spacy(name: str, required_by: str, exclude: tuple[str, ...] = ()) -> Any:
    """Load the pipeline `name`. If it is missing, raise a `UserError` that names `required_by`."""
    try:
        import spacy

        return spacy.load(name, exclude=exclude)
    except (ImportError, OSError) as error:
        raise UserError(
            f"{required_by} needs spaCy and its model {name}: install the `ner` extra, then "
            "run `python -m spacy download en_core_web_sm` or set HLGEN_SPACY_MODEL."
        ) from error
