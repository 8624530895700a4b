"""The tables that `review tally` prints."""

from hlgen_jax.evaluation.review.tally import PairedTest, ReviewTally, SystemTally
from hlgen_jax.reports.tables import Table, render_terminal

_PERCENTAGE_FIELDS = "vague", "broken", "false", "failed", "silently_wrong", "good_but_warned"


def _format_system(name: str, tally: SystemTally) -> list[str]:
    low, high = tally.good_interval
    percentages = [f"{getattr(tally, field):.1f}" for field in _PERCENTAGE_FIELDS]
    return [name, str(tally.count), f"{tally.good:.1f}", f"{low:.1f}-{high:.1f}", *percentages]


def _format_test(test: PairedTest) -> list[str]:
    counts = map(str, (test.count, test.only_first_good, test.only_second_good))
    p_value = "<0.001" if test.p_value < 0.001 else f"{test.p_value:.3f}"
    return [test.first, test.second, *counts, f"{test.difference:+.1f}", p_value]


def format_tally(tally: ReviewTally) -> str:
    """Return a table of the systems and, if there are several, one of the paired tests."""
    percentage_headers = [field.replace("_", " ").capitalize() for field in _PERCENTAGE_FIELDS]
    system_table = Table(
        f"Labels on {tally.article_count} articles, in percent of each system's count:",
        ["System", "Count", "Good", "95%", *percentage_headers],
        [_format_system(name, system) for name, system in tally.systems.items()],
        text_columns=1,
    )
    test_table = Table(
        "Paired tests of good (exact McNemar, two-sided):",
        ["First", "Second", "Articles", "Only first good", "Only second good", "Diff.", "p"],
        list(map(_format_test, tally.paired_tests)),
        text_columns=2,
    )
    return "\n\n".join(render_terminal(table) for table in (system_table, test_table) if table.rows)
