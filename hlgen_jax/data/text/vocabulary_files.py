"""Vocabularies as a records directory or a run directory holds them."""

import json
from pathlib import Path

from hlgen_jax.config.registry import list_families
from hlgen_jax.data.text.vocabulary import Vocabularies, Vocabulary

# A directory holds at most one SentencePiece model.
VOCABULARY_FILES = _TOKENS_FILE, _MODEL_FILE = "vocabularies.json", "pieces.model"


def save_vocabularies(vocabularies: Vocabularies, directory: Path) -> None:
    """Store `vocabularies` in `directory`."""
    for vocabulary in vocabularies.values():
        if vocabulary.model:
            (directory / _MODEL_FILE).write_bytes(vocabulary.model)
    tokens = {name: vocabulary.tokens for name, vocabulary in vocabularies.items()}
    (directory / _TOKENS_FILE).write_text(json.dumps(tokens, indent=0))


def load_vocabularies(directory: Path) -> Vocabularies:
    """Return the vocabularies in `directory`. Corrupt ones raise `ValueError`."""
    stored = json.loads((directory / _TOKENS_FILE).read_bytes())
    vocabularies = {name: Vocabulary(tokens) for name, tokens in stored.items()}
    classes = {
        name: vocabulary_class
        for family in list_families()
        for name, vocabulary_class in family.featurizer_class.subword_classes.items()
    }
    for name in classes.keys() & stored.keys():
        try:
            vocabularies[name] = classes[name]((directory / _MODEL_FILE).read_bytes())
        except (RuntimeError, FileNotFoundError) as error:
            raise ValueError(_MODEL_FILE) from error
        if vocabularies[name].tokens != stored[name]:
            raise ValueError(_MODEL_FILE)
    return vocabularies
