"""The options that several commands take, and the groups that are generated from the configs."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option


@dataclass(frozen=True)
class _OptionGroup:
    """Marks a parameter that receives several options as a dict, without those that were omitted.

    `describe_options` returns each option's type and help text, by name.
    """

    describe_options: Callable[[], dict[str, tuple[Any, str]]]


def _describe_decode_options() -> dict[str, tuple[Any, str]]:
    from hlgen_jax.config.decoding import list_decode_options

    return {
        name: (field.type, f"{info.help} Default: the model's, usually {field.default}.")
        for name, (field, info) in list_decode_options().items()
    }


def _describe_scoring_options() -> dict[str, tuple[Any, str]]:
    from hlgen_jax.config.decoding import SCORING_OPTIONS

    options = _describe_decode_options()
    return {name: options[name] for name in SCORING_OPTIONS}


def _describe_column_options(for_corpus: bool) -> dict[str, tuple[Any, str]]:
    from hlgen_jax.config.options import COLUMN_OPTIONS, CORPUS_COLUMN_OPTIONS

    options = CORPUS_COLUMN_OPTIONS if for_corpus else COLUMN_OPTIONS
    return {name: (str, help_text) for name, help_text in options.items()}


DecodeOptions = Annotated[dict[str, Any], _OptionGroup(_describe_decode_options)]
ScoringOptions = Annotated[dict[str, Any], _OptionGroup(_describe_scoring_options)]
ColumnOptions = Annotated[dict[str, Any], _OptionGroup(partial(_describe_column_options, False))]
CorpusColumnOptions = Annotated[
    dict[str, Any], _OptionGroup(partial(_describe_column_options, True))
]

MODEL_HELP = (
    "A run directory, a T5 such as google/flan-t5-small, or prefix, textrank, lexrank, lsa or "
    "sumbasic."
)
Model = Annotated[str, Option(help=MODEL_HELP)]
Data = Annotated[
    Path | None,
    Option(
        help="A directory of train, valid and test files, one file to split, - or tfds:NAME. "
        "Default: the built-in synthetic sample.",
    ),
]
Input = Annotated[
    Path, Option("--input", help="A file of articles, a directory of them, prepared records, or -.")
]
RecordOutput = Annotated[
    Path | None, Option(help="JSON Lines, or .csv or .tsv. Default: standard output.")
]
Restart = Annotated[bool, Option("--restart", help="Discard an unfinished job for this output.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="SECTION.KEY=VALUE", help="Change a setting.")
]
DecodeOverrides = Annotated[
    list[str] | None,
    Option("--set", metavar="decode.KEY=VALUE", help="Set a decode option. none removes a limit."),
]
Extensions = Annotated[
    list[str] | None,
    Option("--config", metavar="FILE", help="A Python file that defines a run's extensions."),
]
SplitName = Annotated[str, Option(help="The split to read from prepared records.")]
Protocol = Annotated[
    str, Option(help="`full` has no length limit; `duc` and `gigaword` equal ROUGE-1.5.5.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def load_extension_files(files: list[str] | None) -> None:
    """Run each `--config` file, so that a run that names its extensions can be opened."""
    from hlgen_jax.config import load_extensions

    for file in files or ():
        load_extensions(file)


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with one keyword parameter for each option of its groups, for Typer."""
    parameters, groups = [], {}
    for parameter in inspect.signature(command).parameters.values():
        marker = getattr(parameter.annotation, "__metadata__", [None])[0]
        if not isinstance(marker, _OptionGroup):
            parameters.append(parameter)
            continue
        groups[parameter.name] = marker.describe_options()
        for name, (value_type, help_text) in groups[parameter.name].items():
            annotation = Annotated[value_type | None, Option(help=help_text)]  # type: ignore[valid-type]
            parameters.append(parameter.replace(name=name, default=None, annotation=annotation))

    def call_command(**arguments: Any) -> None:
        for group_name, options in groups.items():
            values = {name: arguments.pop(name) for name in options}
            arguments[group_name] = {k: v for k, v in values.items() if v is not None}
        command(**arguments)

    call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call_command
