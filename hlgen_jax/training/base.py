"""An existing run whose weights a new one starts from."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from hlgen_jax.config import Experiment
from hlgen_jax.core.errors import UserError
from hlgen_jax.storage.checkpoints import list_checkpoint_steps
from hlgen_jax.storage.runs import Run


def open_base_run(directory: Path, recipe: Callable[[int], Experiment]) -> Run:
    """Return the run in `directory`, if its weights fit the config of `recipe`."""
    base = Run.load(directory)
    config = recipe(base.articles)
    if (family := base.config.model.family) != config.model.family:
        raise UserError(
            f"{directory} has model.family={family}: give a run of {config.model.family}."
        )
    free_keys = config.model.list_free_settings(base.config.model)
    settings, base_settings = asdict(config), asdict(base.config)
    fixed_keys = [("model", key) for key in settings["model"] if key not in free_keys]
    fixed_keys += [("text", key) for key in config.model.weight_text_settings]
    for section, key in fixed_keys:
        if (value := base_settings[section][key]) != settings[section][key]:
            raise UserError(f"{directory} has {section}.{key}={value}: --set the same.")
    if not list_checkpoint_steps(directory, "best"):
        raise UserError(f"{directory} has no checkpoint yet: let `train` reach a validation.")
    return base


def list_shared_vocabularies(base: Run, config: Experiment) -> list[str]:
    """Return the vocabularies to inherit. A second phase always starts a new tree encoder."""
    keeps_tree = "tree" in config.model.features and not config.two_phase
    return [name for name in base.vocabularies if keeps_tree or name not in ("concept", "role")]
