import html
import re

from markdown_it import MarkdownIt

from hlgen_jax.reports.tables import Table, render_latex, render_markdown, render_terminal

TEXTS = ["a | b", "<b>*x*</b> & [y](z)", "_a_ b_c `d` \\", r"\input{/x} 5% $1 #2 ~^", "<0.001"]
TABLE = Table("Costs < 5%", ["Text", "N"], [(text, "1") for text in TEXTS], text_columns=1)


def test_markdown_renders_as_the_same_text():
    page = MarkdownIt().enable("table").render(render_markdown(TABLE))
    assert list(map(html.unescape, re.findall(r"<td>([^<]*)</td>", page))) == TEXTS


def test_latex_has_no_command_or_column_from_a_cell():
    lines = render_latex(TABLE).splitlines()
    assert [len(re.split(r"(?<!\\)&", x)) for x in lines if x.endswith(r"\\")] == [2] * 6
    assert r"\textbackslash{}input\{/x\} 5\% \$1 \#2 \textasciitilde{}" in render_latex(TABLE)
    assert r"\caption{Costs \textless{} 5\%}" in lines


def test_a_terminal_gets_aligned_columns_and_no_control_character():
    table = Table("T", ["Name", "N"], [("東京", "1"), ("\x1b[2J\n", "200")], text_columns=1)
    assert render_terminal(table).splitlines() == ["T", "Name     N", "東京     1", " [2J   200"]
