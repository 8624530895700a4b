"""Each item's ROUGE, as JSON Lines."""

from collections.abc import Sequence
from pathlib import Path

from hlgen_jax.core.documents import ArticleId
from hlgen_jax.evaluation.rouge import ItemScores, label_scores
from hlgen_jax.reports.outputs import open_json_lines


def save_items(
    path: Path, inputs: Sequence[Path], ids: Sequence[ArticleId], items: ItemScores, protocol: str
) -> None:
    """Write one line for each item, in order. An item with no id is numbered from 1."""
    with open_json_lines(path, inputs) as write_record:
        for number, (item_id, item) in enumerate(zip(ids, items, strict=True), 1):
            record = {"id": number if item_id is None else item_id, "protocol": protocol}
            write_record(record | label_scores(item))
