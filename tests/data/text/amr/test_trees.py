import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlgen_jax.data.text.amr.trees import (
    DAMAGED_WARNING,
    MISSING_WARNING,
    ROOT,
    TRUNCATED_WARNING,
    convert_to_tree,
)


def format_tree(graph, max_nodes=128):
    tree = convert_to_tree(graph, max_nodes)

    def format_node(node):
        children = (child for child, parent in enumerate(tree.parents) if parent == node)
        edges = " ".join(f"{tree.roles[child]} {format_node(child)}" for child in children)
        return f"({tree.concepts[node]} {edges})" if edges else tree.concepts[node]

    assert tree.roles[0] == ROOT
    assert not tree.warning
    return format_node(0)


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (  # A shared node is copied with its subtree, even before its definition.
            "(w / want :ARG0 b :ARG1 (g / go :ARG0 (b / boy :mod (l / little))))",
            "(want :ARG0 (boy :mod little) :ARG1 (go :ARG0 (boy :mod little)))",
        ),
        ("(b / boy :ARG0-of (g / go :ARG1 b))", "(boy :ARG0-of (go :ARG1 boy))"),
        ("(a / a :mod a)", "(a :mod a)"),
        ("(a / and :op1 (x / oil) :op2 (x / gas) :op3 x)", "(and :op1 oil :op2 gas :op3 oil)"),
        (
            "(i / imperative :mod (imperative / go :mode imperative))",
            "(imperative :mod (go :mode imperative))",
        ),
        ("(g / go :ARG0 zz :polarity - :quant 1.5)", "(go :ARG0 zz :polarity - :quant 1.5)"),
        (
            '(n / name~e.1,2 :op1~e.3 "a:) ~1"~e.4 :op2 n~7 :op3 "\\"(")',
            '(name :op1 a:) ~1 :op2 name :op3 \\"()',
        ),
        ("\ufeff# ::snt A (cut\r\n# ::tok x\r\n(c / cut\r\n\t:mod 1)\r\n", "(cut :mod 1)"),
        (
            "(x / ##-year :quant #.#~e.2 :value 1/2 :time 12:30)",
            "(##-year :quant #.# :value 1/2 :time 12:30)",
        ),
        ("(c / cut :mod :ARG1 (x))", "(cut :ARG1 x)"),
    ],
    ids="copy cycle loop twice mode constants aligned comments bare incomplete".split(),  # noqa: SIM905
)
def test_the_tree_follows_the_graph_as_written(graph, expected):
    assert format_tree(graph) == expected


@pytest.mark.parametrize(
    "graph",
    [
        "(a / b :c (d / e)) :f (g / h))",
        "(a / b :c (d / e)",
        '(a / b :op1 "open :c (d / e))',
        "(a / b) (c / d)",
        "FAILED",
        "()",
        "(a / b c / d)",
        "(" * 100_000,
        '"' + '\\"' * 100_000,
    ],
    ids=range(9),
)
def test_a_damaged_graph_gives_no_nodes(graph):
    tree = convert_to_tree(graph, 128)
    assert (tree.concepts, tree.warning) == ((), DAMAGED_WARNING)


def test_comments_alone_are_a_missing_graph():
    assert convert_to_tree("# ::snt Nothing came of it.\n", 128).warning == MISSING_WARNING


def make_nested_graph(depth, extra=""):
    open_nodes = (f"(n{i} / c{i} {extra.format(next=i + 1)} :a " for i in range(depth))
    return "".join(open_nodes) + "end" + ")" * depth


@pytest.mark.parametrize(
    "graph",
    [
        make_nested_graph(600),
        make_nested_graph(50_000),
        make_nested_graph(60, ":b n{next} :c n{next}"),
        "(n0 / c0 " + " ".join(f":op{i} (n{i} / c)" for i in range(1, 50_000)) + ")",
        "(n0 / c0 " + ":op n0 " * 50_000 + ")",
    ],
    ids=["deep", "deeper", "exploding", "wide", "looping"],
)
@pytest.mark.parametrize("max_nodes", [16, 256])
def test_any_graph_gives_a_bounded_tree(graph, max_nodes):
    tree = convert_to_tree(graph, max_nodes)
    assert (len(tree.concepts), tree.concepts[0]) == (max_nodes, "c0")
    assert tree.warning == TRUNCATED_WARNING.format(max_nodes=max_nodes)


@given(st.lists(st.sampled_from([*'()"/~\\#\n', "(a / b", "(c / d", " :e ", " a", " c", "\ud800"])))
def test_any_text_gives_a_breadth_first_tree_or_a_warning(fragments):
    for graph in ("".join(fragments), f"(a / b {''.join(fragments)})"):
        tree = convert_to_tree(graph, 8)
        assert tree.concepts or tree.warning
        assert list(tree.parents) == sorted(tree.parents)
        assert all(parent < node for node, parent in enumerate(tree.parents))
