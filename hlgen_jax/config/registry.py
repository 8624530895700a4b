"""The model families and the other extension points, by the names that configs store.

A name is looked up in a table and then among the installed entry points. It is never a path or a
module, so a run directory cannot make this process import code.
"""

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from hlgen_jax.core.errors import UserError, describe_cause

if TYPE_CHECKING:
    from hlgen_jax.models.base.config import ModelConfig

BUILTIN_FAMILIES = {
    "slgen": "hlgen_jax.models.slgen.config:SLGenConfig",
    "hierarchical": "hlgen_jax.models.baselines.config:HierarchicalConfig",
    "gnn": "hlgen_jax.models.baselines.config:GNNConfig",
    "abs": "hlgen_jax.models.abs.config:ABSConfig",
    "copy": "hlgen_jax.models.copying.config:CopyConfig",
    "t5": "hlgen_jax.models.t5.config:T5Config",
}
# The user's config classes, by `model.family`.
FAMILIES: dict[str, type["ModelConfig"]] = {}
# By `model.graph_builder`: from a `Document` to its (sentence, sentence) edge weights.
GRAPH_BUILDERS: dict[str, Callable[..., Any]] = {}
# By `train.loss_term`: from an `EncoderOutput`, a batch and its target log-probabilities to one
# loss for each article.
LOSS_TERMS: dict[str, Callable[..., Any]] = {}

# The name of each setting's table. Its entry point group is `hlgen_jax.NAME`, in lower case.
_TABLE_NAMES = {
    "model.family": "FAMILIES",
    "model.matcher": "MATCHERS",
    "model.graph_builder": "GRAPH_BUILDERS",
    "train.loss_term": "LOSS_TERMS",
}


def get_extension[T](
    setting: str, name: str, table: dict[str, T], builtin_names: Iterable[str] = ()
) -> T:
    """Return `table[name]`, which is loaded from an installed entry point if it is missing."""
    if name in table:
        return table[name]
    from importlib.metadata import entry_points

    table_name = _TABLE_NAMES[setting]
    installed = entry_points(group=f"hlgen_jax.{table_name.lower()}")
    if name not in installed.names:
        known_names = ", ".join(dict.fromkeys([*builtin_names, *table, *sorted(installed.names)]))
        alternative = f" Otherwise use one of {known_names}." if known_names else ""
        raise UserError(
            f"{setting}={name} is not defined. Pass the file that adds it to {table_name} as "
            "--config FILE (in Python, call hlgen_jax.config.load_extensions), or install the "
            f"package that provides it.{alternative}"
        )
    try:
        table[name] = installed[name].load()
    except Exception as error:
        raise UserError(
            f"Cannot load {setting}={name} from the entry point {installed[name].value} "
            f"({describe_cause(error)}): reinstall its package."
        ) from error
    return table[name]


def get_family(name: str) -> type["ModelConfig"]:
    """Return the config class whose `model.family` is `name`."""
    if name in BUILTIN_FAMILIES:
        return resolve_name(BUILTIN_FAMILIES[name])
    return get_extension("model.family", name, FAMILIES, BUILTIN_FAMILIES)


def list_families() -> list[type["ModelConfig"]]:
    """Return the config classes of the built-in families and of the loaded extensions."""
    return [get_family(name) for name in [*BUILTIN_FAMILIES, *FAMILIES]]


def find_pretrained_family(name: str) -> type["ModelConfig"] | None:
    """Return the family that can load `name` as a pretrained model. This uses no network."""
    return next((family for family in list_families() if family.is_pretrained_name(name)), None)
