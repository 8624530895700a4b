"""What the commands have in common: options, logging, and errors as one line and an exit status.

Commands import the library inside their bodies, so that `--help` responds immediately.
"""

from hlgen_jax.command.options import (
    MODEL_HELP,
    AsJson,
    ColumnOptions,
    CorpusColumnOptions,
    Data,
    DecodeOptions,
    DecodeOverrides,
    Extensions,
    Input,
    Model,
    Overrides,
    Protocol,
    RecordOutput,
    Restart,
    ScoringOptions,
    SplitName,
    load_extension_files,
)
from hlgen_jax.command.runner import run_command

__all__ = [
    "MODEL_HELP",
    "AsJson",
    "ColumnOptions",
    "CorpusColumnOptions",
    "Data",
    "DecodeOptions",
    "DecodeOverrides",
    "Extensions",
    "Input",
    "Model",
    "Overrides",
    "Protocol",
    "RecordOutput",
    "Restart",
    "ScoringOptions",
    "SplitName",
    "load_extension_files",
    "run_command",
]
