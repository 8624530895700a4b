"""Conversion of PENMAN to a "tree-converted AMR structure" (Takase et al. 2016, Section 3.2)."""

import logging
import re
from collections import deque
from typing import Any

from hlgen_jax.core.documents import Tree

ROOT = "<root>"
# Records and manifests store these warnings.
MISSING_WARNING = "the AMR graph is missing, so the model does without it"
DAMAGED_WARNING = "the AMR graph is damaged, so the model does without it"
TRUNCATED_WARNING = "the AMR tree was cut at the limit of {max_nodes} nodes"

# Far more than the nodes of any tree need, and still fast to parse.
_MAX_CHARACTERS = 50_000
_COMMENT = re.compile(r"^[ \t]*#.*$", re.MULTILINE)
_PENMAN_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[()"]|:?[^()":]+|:')
# Constants that parsers leave unquoted and penman would misread: ##, 1/2 and 12:30.
_UNQUOTED_CONSTANT = re.compile(r'("(?:[^"\\]|\\.)*+")|(?<= )(?:#|\d++[/:]\d)[^\s()"~\\]*')
_ALIGNMENT = re.compile(r"~(?:[a-z]\.?)?\d+(?:,\d+)*$")

# penman logs a warning for each irregularity that it accepts, which can be one per record.
logging.getLogger("penman").setLevel(logging.ERROR)


def _truncate_graph(graph: str, max_depth: int) -> tuple[str, bool]:
    """Limit `graph` to `max_depth` and `_MAX_CHARACTERS`. Also return whether it was truncated.

    Raises ValueError unless `graph` is one balanced graph: penman ignores text after a stray `)`.
    """
    kept_tokens: list[str] = []
    depth = kept_depth = character_count = 0
    is_truncated = is_full = False
    # Matching is lazy, because matching on past an unclosed quote takes quadratic time.
    for token in (match[0] for match in _PENMAN_TOKEN.finditer(graph)):
        if token == '"' or (depth == 0 and (kept_tokens or token != "(")):
            raise ValueError(f"Unexpected token {token!r} at depth {depth}.")
        depth += token == "("
        is_full = is_full or (character_count > _MAX_CHARACTERS and token[0] == ":")
        if is_full or depth > max_depth:
            is_truncated = True
        else:
            kept_tokens.append(token if token[0] == '"' else re.sub(r"\s+", " ", token))
            character_count += len(kept_tokens[-1])
            kept_depth += (token == "(") - (token == ")")
        depth -= token == ")"
    if depth or not kept_tokens:
        raise ValueError(f"The graph is empty or has {depth} unclosed parentheses.")
    return "".join(kept_tokens) + ")" * kept_depth, is_truncated


def _clean_label(atom: str) -> str:
    return _ALIGNMENT.sub("", atom).strip('"')


def _get_concept(node: Any) -> str | None:
    return next((target for role, target in node[1] if role == "/"), None)


def _collect_definitions(root: Any) -> dict[str, Any]:
    """Map each variable to its node. A variable defined twice maps to its first definition."""
    definitions: dict[str, Any] = {}
    stack = [root]
    while stack:
        node = stack.pop()
        if _get_concept(node):
            definitions.setdefault(node[0], node)
        stack += [target for _, target in reversed(node[1]) if isinstance(target, tuple)]
    return definitions


def convert_to_tree(graph: str, max_nodes: int, source: str = "") -> Tree:
    """Convert a PENMAN `graph` to a tree, copying a node with several parents under each parent.

    An ancestor is not expanded again. The `max_nodes` nodes nearest the root are kept. An invalid
    graph gives a tree with no nodes and a warning.

    >>> graph = "(w / want-01~e.1 :ARG0 (b / boy) :ARG1 (g / go-02 :ARG0 b :polarity -))"
    >>> tree = convert_to_tree(graph, 9)
    >>> tree.concepts, tree.parents
    (['want-01', 'boy', 'go-02', 'boy', '-'], [-1, 0, 0, 2, 2])
    """
    import penman  # A worker that reads prepared records may not have it.

    graph = graph.encode(errors="replace").decode().lstrip("\ufeff")
    graph = _COMMENT.sub("", graph).strip()
    if not graph:
        return Tree(source=source, warning=MISSING_WARNING)
    try:
        text, is_truncated = _truncate_graph(graph, max_nodes)
        quoted_text = _UNQUOTED_CONSTANT.sub(lambda match: match[1] or f'"{match[0]}"', text)
        root = penman.parse(quoted_text).node
    except (ValueError, penman.DecodeError):
        return Tree(source=source, warning=DAMAGED_WARNING)
    if not _get_concept(root):
        return Tree(source=source, warning=DAMAGED_WARNING)

    definitions = _collect_definitions(root)
    concepts: list[str] = []
    roles, parents = [], []
    queue: deque[tuple[Any, str, int, tuple[int, ...]]] = deque([(root, ROOT, -1, ())])
    while queue and len(concepts) < max_nodes:
        node, role, parent, ancestors = queue.popleft()
        if isinstance(node, str):
            variable = _ALIGNMENT.sub("", node)
            # A mode is a constant even where a variable has its name.
            node = node if role == ":mode" else definitions.get(variable, node)
        elif not _get_concept(node):
            node = definitions.get(node[0], node)
        label = node if isinstance(node, str) else _get_concept(node) or node[0] or ""
        if isinstance(node, tuple) and id(node) not in ancestors:
            edges = [edge for edge in node[1] if edge[0] != "/" and edge[1] is not None]
            path = (*ancestors, id(node))
            queue.extend(
                (child, _clean_label(child_role), len(concepts), path)
                for child_role, child in edges[:max_nodes]
            )
        concepts.append(_clean_label(label))
        roles.append(role)
        parents.append(parent)
    warning = TRUNCATED_WARNING.format(max_nodes=max_nodes) if is_truncated or queue else ""
    return Tree(concepts, roles, parents, source, warning)
