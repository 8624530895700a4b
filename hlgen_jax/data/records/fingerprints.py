"""The fingerprint of records: `INPUTS-CODE`, a hash of their inputs and one of the code.

Releases before 0.8 wrote `INPUTS` alone.
"""

import inspect
import re
import sys
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path

from hlgen_jax.config import Experiment
from hlgen_jax.core.files import hash_file, hash_json
from hlgen_jax.data.readers.splits import Corpus
from hlgen_jax.data.records.featurizer import Featurizer
from hlgen_jax.data.records.store import get_preparation_settings
from hlgen_jax.data.text.amr.parsers import get_parser_name
from hlgen_jax.data.text.spacy_models import get_spacy_model_name
from hlgen_jax.data.text.vocabulary import Vocabularies

PACKAGE_DIRECTORY = Path(__file__).parents[2]
# Globs of the files that make records. A test checks them against the import graph.
_TEXT_SOURCES = "data/**/[!.]*", "models/*/features.py", "models/*/vocabulary.py"
_OTHER_SOURCES = "config/*.py", "core/*.py", "models/*/config.py", "models/*/files.py"
_IMPORT = re.compile(rb"^ *(?:import (\w+)|from (\w+)[\w.]* import )", re.MULTILINE)

# A run resumes only on records of its inputs' hash. So any setting but these, which format 1 had,
# is hashed only where it differs from its default.
_ALWAYS_HASHED = """
    entities max_tokens max_sentences max_sentence_tokens source_vocabulary headline_vocabulary
    min_headline_words max_headline_words min_text_words max_text_words max_headline_repeats
    held_out split_seed
"""


def hash_inputs(
    corpus: Corpus, config: Experiment, features: Sequence[str], vocabularies: Vocabularies
) -> str:
    """Hash the raw data, the settings and `vocabularies`. This hash must never change."""
    defaults, always_hashed = get_preparation_settings(Experiment()), _ALWAYS_HASHED.split()
    settings = {
        section: {
            k: v for k, v in values.items() if k in always_hashed or v != defaults[section][k]
        }
        for section, values in get_preparation_settings(config).items()
    }
    inputs = [1, corpus.fingerprint, corpus.derived_splits, settings, features]
    inputs += [get_spacy_model_name()] if config.text.entities == "spacy" else []
    if "tree" in features and corpus.lacks_graphs:
        inputs.append(get_parser_name(config.text))
    inputs += [vocabularies[name].tokens for name in sorted(vocabularies)]
    return hash_json(inputs)


def get_library_version(module: str) -> str | None:
    """Return the version of the distribution that provides top-level `module`, or None."""
    # `metadata.packages_distributions` reads every installed file list, which takes half a second.
    for name in (module, f"{module}-py", f"python-{module}", f"py{module}"):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(name)
    return None


def list_source_files(
    package_directory: Path, patterns: Sequence[str] = _TEXT_SOURCES + _OTHER_SOURCES
) -> list[Path]:
    """Return the files in `package_directory` that match `patterns`."""
    paths = (path for pattern in patterns for path in package_directory.glob(pattern))
    return sorted(path for path in paths if path.is_file() and "__pycache__" not in path.parts)


@cache
def hash_code(package_directory: Path = PACKAGE_DIRECTORY) -> str:
    """Hash the source that reads, cleans and featurizes text, and its libraries' versions."""
    sources = {
        path.relative_to(package_directory).as_posix(): hash_file(path)
        for path in list_source_files(package_directory)
    }
    modules = {
        b"".join(groups).decode()
        for path in list_source_files(package_directory, _TEXT_SOURCES)
        for groups in _IMPORT.findall(path.read_bytes())
    }
    libraries = modules - sys.stdlib_module_names - {"hlgen_jax"}
    versions = {module: get_library_version(module) for module in libraries}
    return hash_json([sources, versions, unicodedata.unidata_version])[:12]


def _list_extension_files(definition: object) -> list[Path]:
    """Return the files outside this package that define a function or an object's methods."""
    definition = getattr(definition, "__wrapped__", definition)
    if inspect.isfunction(definition):
        path = Path(definition.__code__.co_filename)
        return [path] if path.is_file() and not path.is_relative_to(PACKAGE_DIRECTORY) else []
    if isinstance(definition, partial):
        parts = [definition.func, *definition.args, *definition.keywords.values()]
    else:
        bases = (b for b in type(definition).__mro__ if not b.__module__.startswith("hlgen_jax."))
        members = (vars(base).values() for base in bases)
        parts = [member for values in members for member in values if inspect.isfunction(member)]
    return [path for part in parts for path in _list_extension_files(part)]


def hash_featurizer_code(featurizer: Featurizer) -> str:
    """Return `hash_code()`, combined with the source of any extension that `featurizer` runs."""
    definitions = [featurizer, *(each.extract for each in featurizer.definitions.values())]
    hashes = [hash_file(path) for each in definitions for path in _list_extension_files(each)]
    return hash_json([hash_code(), hashes])[:12] if hashes else hash_code()


def compute_fingerprint(
    corpus: Corpus, config: Experiment, featurizer: Featurizer, vocabularies: Vocabularies
) -> str:
    """Return the fingerprint of the records that this code prepares from these inputs."""
    inputs_hash = hash_inputs(corpus, config, featurizer.features, vocabularies)
    return f"{inputs_hash}-{hash_featurizer_code(featurizer)}"


def get_inputs_hash(fingerprint: str) -> str:
    """Return the part of `fingerprint` that does not depend on the release."""
    return fingerprint.partition("-")[0]
