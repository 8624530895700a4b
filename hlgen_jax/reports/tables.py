"""A table for a terminal, in Markdown or in LaTeX. Markup in a cell is escaped."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from hlgen_jax.core.console import make_printable

_LATEX_ESCAPES = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After \\, a bracket or a star would be an argument.
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--",
}


@dataclass(frozen=True)
class Table:
    """The first `text_columns` are left-aligned, and the rest right-aligned."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int

    def get_alignment(self, left: str, right: str) -> list[str]:
        """Return `left` or `right` for each column."""
        return [left if i < self.text_columns else right for i in range(len(self.header))]


def render_terminal(table: Table) -> str:
    """Return columns padded with spaces. No line is wrapped, so no number is split."""
    lines = [list(map(make_printable, row)) for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    layouts = table.get_alignment("{0}{1}", "{1}{0}")

    def format_line(cells: list[str]) -> str:
        parts = zip(layouts, cells, widths, strict=True)
        return "  ".join(f.format(c, " " * (w - cell_len(c))) for f, c, w in parts).rstrip()

    return "\n".join([make_printable(table.caption), *map(format_line, lines)])


def render_markdown(table: Table) -> str:
    """Return a GitHub-flavored Markdown table."""

    def escape_text(text: str) -> str:
        # An underscore inside a word is no emphasis, and "<0.001" no tag.
        special = r"[\\`*\[\]|&~$]|<(?![\d.]+$)|(?<![^\W_])_|_(?![^\W_])"
        return re.sub(special, r"\\\g<0>", " ".join(make_printable(text).split()))

    lines = [list(map(escape_text, row)) for row in (table.header, *table.rows)]
    lines.insert(1, table.get_alignment("---", "--:"))
    return "\n".join([escape_text(table.caption), "", *(f"| {' | '.join(row)} |" for row in lines)])


def render_latex(table: Table) -> str:
    """Return a table that needs the booktabs package."""

    def escape_text(text: str) -> str:
        return "".join(_LATEX_ESCAPES.get(c, c) for c in make_printable(text).strip())

    header, *rows = (
        " & ".join(map(escape_text, row)) + r" \\" for row in (table.header, *table.rows)
    )
    columns = table.get_alignment("l", "r")
    if table.text_columns == len(columns):
        columns[-1] = r"p{0.6\linewidth}"  # Prose needs to wrap.
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{tabular}}{{{''.join(columns)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            rf"\caption{{{escape_text(table.caption)}}}",
            r"\end{table*}",
        ]
    )


STYLES: dict[str, Callable[[Table], str]] = {
    "terminal": render_terminal,
    "markdown": render_markdown,
    "latex": render_latex,
}
