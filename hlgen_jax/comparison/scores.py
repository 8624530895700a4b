"""Each row's ROUGE, its spread over seeds, and its paired tests, as one JSON object."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hlgen_jax.comparison.systems import SystemOutput
from hlgen_jax.core.documents import Article
from hlgen_jax.evaluation.intervals import (
    compute_bootstrap_interval,
    run_paired_bootstrap,
    run_paired_t_test,
)
from hlgen_jax.evaluation.rouge import (
    MEASURES,
    METRICS,
    ItemScores,
    compute_rouge,
    label_scores,
    score_items,
)


def _run_paired_tests(items: ItemScores, baseline_items: ItemScores) -> dict[str, Any]:
    scores, baseline_scores = items.reshape(len(items), -1), baseline_items.reshape(len(items), -1)
    results = {
        "difference": (scores - baseline_scores).mean(0),
        "difference_intervals": compute_bootstrap_interval(scores - baseline_scores),
        "t_test": run_paired_t_test(scores, baseline_scores),
        "bootstrap": run_paired_bootstrap(scores, baseline_scores),
    }
    shape = len(METRICS), len(MEASURES)
    return {
        name: label_scores(x.reshape(*shape, *x.shape[1:]), digits=8) for name, x in results.items()
    }


def _average_metrics(outputs: Sequence[SystemOutput]) -> dict[str, Any]:
    """Return the mean of each metric over the seeds, except `steps`, which stays a list."""
    names = [name for name in outputs[0].metrics if all(name in o.metrics for o in outputs)]
    values = {name: [output.metrics[name] for output in outputs] for name in names}
    means = {name: round(float(np.mean(values[name])), 4) for name in names}
    return {name: values[name] if name == "steps" else means[name] for name in names}


def compare_outputs(
    articles: Sequence[Article],
    rows: Mapping[str, Sequence[SystemOutput]],
    protocol: str,
    against: str,
    samples: int = 0,
) -> dict[str, Any]:
    """docs/comparing.md has the keys. A row of several seeds is tested by its mean on each item."""
    references = [[article.headline, *article.references] for article in articles]
    items = {
        name: np.array([score_items(output.headlines, references, protocol) for output in outputs])
        for name, outputs in rows.items()
    }

    def build_row(name: str, outputs: Sequence[SystemOutput]) -> dict[str, Any]:
        predictions = [headline for output in outputs for headline in output.headlines]
        mean_items = items[name].mean(0)
        scores = compute_rouge(predictions, references * len(outputs), protocol, mean_items)
        by_article = zip(*(output.headlines for output in outputs), strict=True)
        failed = sum(not all(map(str.strip, headlines)) for headlines in by_article)
        scores |= {"failed": failed, **_average_metrics(outputs)}
        if len(outputs) > 1:
            scores["spread"] = label_scores(items[name].mean(1).std(0, ddof=1))
        if name != against:
            scores |= _run_paired_tests(mean_items, items[against].mean(0))
        return {"name": name, "models": [output.source for output in outputs], **scores}

    return {
        "protocol": protocol,
        "count": len(articles),
        "against": against,
        "rows": [build_row(name, outputs) for name, outputs in rows.items()],
        "samples": [
            {
                "id": index + 1 if article.id is None else article.id,
                "reference": article.headline,
                "headlines": {name: outputs[0].headlines[index] for name, outputs in rows.items()},
            }
            for index, article in enumerate(articles[:samples])
        ],
    }
