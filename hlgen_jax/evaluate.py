"""`evaluate`: headlines and references to ROUGE."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from hlgen_jax import command


def evaluate(
    *,
    predictions: Annotated[Path, Option(help="The output of `decode`, or a headline a line.")],
    references: Annotated[
        list[Path],
        Option(
            help="The same, prepared records or a corpus directory. Repeat it for more references."
        ),
    ],
    protocol: command.Protocol = "full",
    as_json: command.AsJson = False,
    per_item: Annotated[Path | None, Option(help="Save each item's scores as JSON Lines.")] = None,
    split: command.SplitName = "test",
    columns: command.ColumnOptions,
) -> None:
    """Score headlines with ROUGE-1, ROUGE-2 and ROUGE-L."""
    from hlgen_jax.api.evaluating import evaluate_headlines
    from hlgen_jax.evaluation.rouge import format_scores

    result = evaluate_headlines(
        predictions, references, protocol=protocol, split=split, per_item=per_item, **columns
    )
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        title = f"ROUGE-1 / 2 / L on {result.count} headlines (protocol {protocol}; 95% intervals):"
        print(title, *format_scores(result.to_dict()), sep="\n  ")


if __name__ == "__main__":
    command.run_command(evaluate)
