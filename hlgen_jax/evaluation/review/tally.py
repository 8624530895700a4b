"""Each system's label percentages, and paired tests between systems."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

from hlgen_jax.evaluation.review.key import KeyEntry, ReviewKey
from hlgen_jax.evaluation.review.rubric import LABELS, WRONG_LABELS

# The outcome for an article that a system wrote no headline for.
_FAILED = "failed"

# A system's entries, each with its label or `_FAILED`.
_Outcomes = Sequence[tuple[KeyEntry, str]]


@dataclass(frozen=True, kw_only=True)
class SystemTally:
    """One system's results, as percentages of `count`. The labels and `failed` sum to 100."""

    count: int
    good: float
    good_interval: list[float]
    vague: float
    broken: float
    false: float
    failed: float
    silently_wrong: float
    good_but_warned: float


@dataclass(frozen=True, kw_only=True)
class PairedTest:
    """The exact two-sided McNemar test of `good`, on the `count` articles of both systems."""

    first: str
    second: str
    count: int
    only_first_good: int
    only_second_good: int
    # The percentage of `good` for `first`, minus that for `second`.
    difference: float
    p_value: float


@dataclass(frozen=True)
class ReviewTally:
    """The results of a labelled sheet. `systems` maps each system's name to its results."""

    article_count: int
    systems: dict[str, SystemTally]
    paired_tests: list[PairedTest]

    def to_dict(self) -> dict[str, Any]:
        """Return what `review tally --json` prints."""
        return asdict(self)


def _compute_wilson_interval(fraction: float, article_count: int) -> list[float]:
    """Return the 95% interval of `fraction`, in percent.

    The candidates of one article are correlated, so the sample size is the number of articles.
    """
    from scipy.stats import binomtest

    result = binomtest(round(fraction * article_count), article_count)
    return [100 * float(bound) for bound in result.proportion_ci(method="wilson")]


def _tally_system(outcomes: _Outcomes) -> SystemTally:
    count = len(outcomes)
    label_counts = Counter(label for _, label in outcomes)
    warned_counts = Counter(label for entry, label in outcomes if entry.is_warned)
    unwarned_counts = label_counts - warned_counts
    article_count = len({entry.article_number for entry, _ in outcomes})
    return SystemTally(
        count=count,
        good_interval=_compute_wilson_interval(label_counts["good"] / count, article_count),
        silently_wrong=100 * sum(unwarned_counts[label] for label in WRONG_LABELS) / count,
        good_but_warned=100 * warned_counts["good"] / count,
        **{label: 100 * label_counts[label] / count for label in (*LABELS, _FAILED)},
    )


def _run_paired_test(first: str, second: str, outcomes: Mapping[str, _Outcomes]) -> PairedTest:
    from scipy.stats import binomtest

    first_is_good, second_is_good = (
        {entry.article_number: label == "good" for entry, label in outcomes[system]}
        for system in (first, second)
    )
    shared_articles = first_is_good.keys() & second_is_good.keys()
    pairs = Counter((first_is_good[number], second_is_good[number]) for number in shared_articles)
    only_first_good, only_second_good = pairs[True, False], pairs[False, True]
    discordant_count = only_first_good + only_second_good
    return PairedTest(
        first=first,
        second=second,
        count=len(shared_articles),
        only_first_good=only_first_good,
        only_second_good=only_second_good,
        difference=100 * (only_first_good - only_second_good) / len(shared_articles),
        p_value=float(binomtest(only_first_good, discordant_count).pvalue)
        if discordant_count
        else 1.0,
    )


def tally_labels(key: ReviewKey, labels: Mapping[str, str]) -> ReviewTally:
    """Return the results for `labels`, which has the label of every item of `key`."""
    outcomes: dict[str, list[tuple[KeyEntry, str]]] = {system: [] for system in key.systems}
    for entry in key.entries:
        outcomes[entry.system].append((entry, labels[entry.item] if entry.item else _FAILED))
    # McNemar's test needs one headline per article.
    paired_systems = [system for system in key.systems if system not in key.candidate_systems]
    return ReviewTally(
        article_count=len({entry.article_number for entry in key.entries}),
        systems={system: _tally_system(outcomes[system]) for system in key.systems},
        paired_tests=[_run_paired_test(a, b, outcomes) for a, b in combinations(paired_systems, 2)],
    )
