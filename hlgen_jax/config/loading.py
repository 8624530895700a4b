"""Configs from Python files, `--set` overrides and stored JSON."""

import difflib
import inspect
import json
import runpy
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

from hlgen_jax.config.registry import LOSS_TERMS, get_extension, get_family
from hlgen_jax.config.schema import Experiment
from hlgen_jax.config.section import Section
from hlgen_jax.core.errors import UserError


def list_shipped_configs() -> dict[str, Path]:
    """Return the configs by name. A wheel has them in the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    directory = (
        package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    )
    return {path.stem: path for path in sorted(directory.rglob("*.py"))}


def load_extensions(name: str | Path) -> dict[str, Any]:
    """Run a Python file or a shipped config, which registers its extensions. Return its globals."""
    shipped = list_shipped_configs()
    path = shipped.get(str(name), Path(name))
    if not path.is_file():
        raise UserError(f"No config {name}: give a Python file or one of {', '.join(shipped)}.")
    try:
        return runpy.run_path(str(path.resolve()))
    except Exception as error:
        raise UserError(f"Cannot run {path} ({type(error).__name__}: {error}).") from error


def _call_get_config(name: str | Path, articles: int) -> Experiment:
    if not (get_config := load_extensions(name).get("get_config")):
        raise UserError(f"{name} must define get_config().")
    try:
        takes_articles = "articles" in inspect.signature(get_config).parameters
        config = get_config(articles=articles) if takes_articles else get_config()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise UserError(f"Cannot call get_config() in {name} ({cause}).") from error
    if not isinstance(config, Experiment):
        raise UserError(f"get_config() in {name} must return an Experiment.")
    return config


def load_config(
    name: str | Path | Experiment, overrides: Iterable[str] = (), articles: int = 0
) -> Experiment:
    """Return a shipped config, a file's config or an `Experiment`, with `overrides` applied.

    Each override is `section.key=value`. `articles`, the size of the training split, is passed to
    a `get_config` that takes it.
    """
    config = name if isinstance(name, Experiment) else _call_get_config(name, articles)
    # Compared by name, since running a file again creates a new class.
    if (family := get_family(config.model.family)).__name__ != type(config.model).__name__:
        raise UserError(
            f"model.family={config.model.family} already names {family.__name__}: give "
            f"{type(config.model).__name__} another `family`, and add it to FAMILIES."
        )
    config = apply_overrides(config, overrides)
    if config.train.loss_term:  # `Experiment` does not check it, since decoding does not need it.
        get_extension("train.loss_term", config.train.loss_term, LOSS_TERMS)
    return config


def apply_overrides(config: Experiment, assignments: Iterable[str]) -> Experiment:
    """Return `config` with each `section.key=value` applied."""
    values = asdict(config)
    known_names = [f"{section}.{key}" for section in values for key in values[section]]
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UserError(f"Cannot read --set {assignment}: write it as section.key=value.")
        if name not in known_names:
            closest = difflib.get_close_matches(name, known_names, n=1, cutoff=0)[0]
            raise UserError(f"No setting {name}: did you mean {closest}?")
        if name == "model.family" and text != config.model.family:
            raise UserError("model.family cannot be set: choose a --config of that family.")
        section, key = name.split(".")
        if section == "model" and key in config.model.derived_settings:
            raise UserError(f"{name} cannot be set: it is derived from the other model settings.")
        values[section][key] = text if isinstance(values[section][key], str) else _parse_value(text)
    return from_dict(Experiment, values)


def _parse_value(text: str) -> Any:
    try:
        return json.loads("null" if text.lower() == "none" else text.lower())
    except ValueError:
        return text


def from_dict[S: Section](section_class: type[S], values: Mapping[str, Any]) -> S:
    """Invert `dataclasses.asdict`. Missing keys take their defaults."""
    types: dict[str, Any] = {setting.name: setting.type for setting in fields(section_class)}
    if unknown := sorted(values.keys() - types.keys()):
        raise UserError(
            f"{section_class.__name__} has no setting {unknown[0]}: upgrade hlgen_jax, or the "
            "extension that defines it."
        )
    if "model" in values:
        types["model"] = get_family(values["model"]["family"])
    settings = dict(values)
    for key, value in values.items():
        if is_dataclass(types[key]):
            settings[key] = from_dict(types[key], value)
        elif isinstance(value, list):  # JSON stores a tuple as a list.
            settings[key] = tuple(value)
    return section_class(**settings)
