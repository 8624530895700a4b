"""The cross-validated metrics of the support checker, as Markdown tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.stats import mannwhitneyu

from checker_training.examples import CORRUPTIONS, Example
from hlgen_jax.checking import DOUBT_THRESHOLD
from hlgen_jax.checking.network import SupportNetwork

_FALSE_ALARM_RATE = 0.15
_CALIBRATION_BIN_COUNT = 5
_LABELS = ("good", "vague", "broken", "false")


def _format_table(header: Sequence[str], rows: Iterator[list[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def _compute_calibration_error(probabilities: np.ndarray, is_supported: np.ndarray) -> float:
    """Return the expected calibration error, over bins with equal numbers of headlines."""
    bins = np.array_split(probabilities.argsort(kind="stable"), _CALIBRATION_BIN_COUNT)
    return np.mean([abs(probabilities[part].mean() - is_supported[part].mean()) for part in bins])


def _list_detection_rows(
    examples: Sequence[Example], probabilities: np.ndarray
) -> Iterator[list[str]]:
    sources = np.array([CORRUPTIONS if each.is_synthetic else each.source for each in examples])
    for source in np.unique(sources):
        selected = sources == source
        values = probabilities[selected]
        is_wrong = np.array([example.is_wrong for example in examples])[selected]
        is_good = np.array([example.label == "good" for example in examples])[selected]
        wrong, good = values[is_wrong], values[is_good]
        auc = mannwhitneyu(values[~is_wrong], wrong).statistic / (len(wrong) * (~is_wrong).sum())
        rates = [
            np.mean(wrong < np.quantile(good, _FALSE_ALARM_RATE)),
            np.mean(wrong < DOUBT_THRESHOLD),
            np.mean(good < DOUBT_THRESHOLD),
            values.mean(),
            1 - is_wrong.mean(),
            _compute_calibration_error(values, ~is_wrong),
        ]
        yield [source, str(len(values)), f"{auc:.2f}", *(f"{rate:.0%}" for rate in rates)]


def _list_selection_rows(
    examples: Sequence[Example], probabilities: np.ndarray
) -> Iterator[list[str]]:
    beams: dict[str, dict[int, list]] = defaultdict(lambda: defaultdict(list))
    for example, probability in zip(examples, probabilities, strict=True):
        if example.score is not None:
            beams[example.source][example.article_index].append((probability, example))
    for source, articles in sorted(beams.items()):
        selected = defaultdict(list)
        for beam in articles.values():
            first = min(beam, key=lambda pair: pair[1].rank)
            best = max(beam, key=lambda pair: pair[0])
            selected["the first"].append(first)
            is_doubtful = first[0] < DOUBT_THRESHOLD
            selected["the most probable, if the first is doubtful"].append(
                best if is_doubtful else first
            )
            selected["the most probable"].append(best)
        for rule, pairs in selected.items():
            labels = [example.label for _, example in pairs]
            rates = (f"{labels.count(label) / len(labels):.1%}" for label in _LABELS)
            yield [f"{source}: {rule}", str(len(labels)), *rates]


def format_report(
    examples: Sequence[Example], fault_logits: np.ndarray, network: SupportNetwork
) -> str:
    """Return the tables of detection and of beam selection, for held-out `fault_logits`."""
    scores = (example.score for example in examples)
    probabilities = np.array(list(map(network.calibrate_logit, fault_logits, scores)))
    generated = [index for index, example in enumerate(examples) if example.score is not None]
    unscored = [replace(examples[i], source=f"{examples[i].source}, no score") for i in generated]
    unscored_probabilities = [network.calibrate_logit(fault_logits[i], None) for i in generated]
    detection_rows = chain(
        _list_detection_rows(examples, probabilities),
        _list_detection_rows(unscored, np.array(unscored_probabilities)),
    )
    detection_header = [
        *("Writer", "Headlines", "AUC", "Recall at 15% false alarms", "Wrong ones warned"),
        *("Good ones warned", "Mean probability", "Good or vague", "Calibration error"),
    ]
    selection_header = ["Hypothesis chosen", "Articles", *map(str.title, _LABELS)]
    detection = _format_table(detection_header, detection_rows)
    selection = _format_table(selection_header, _list_selection_rows(examples, probabilities))
    return f"{detection}\n\n{selection}"
