"""Mutable AMR graph nodes, and their serialization to PENMAN."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

_RESERVED = re.compile(r'[\s"()/:~#\\]+')


@dataclass(eq=False)
class Node:
    """A concept, with edges to other nodes and to constants."""

    concept: str
    edges: list[tuple[str, "Node | str"]] = field(default_factory=list)

    def add(self, role: str, target: "Node | str | None") -> "Node":
        """Add an edge, unless `target` is None or this node, and return this node."""
        if target is not None and target is not self:
            self.edges.append((role, target))
        return self

    def get(self, role: str) -> "Node | str | None":
        """Return the target of the first edge with `role`, or None."""
        return next((target for edge_role, target in self.edges if edge_role == role), None)


def make_list_node(concept: str, parts: Iterable[Node | str | None], role: str = "op") -> Node:
    """Return a node whose edges are :op1, :op2 and so on."""
    targets = (part for part in parts if part is not None)
    return Node(concept, [(f"{role}{number}", part) for number, part in enumerate(targets, 1)])


def quote_constant(text: str) -> str:
    """Return `text` as a PENMAN string constant."""
    return '"' + re.sub(r'["\\\s]', "", text) + '"'


def format_penman(root: Node) -> str:
    """Return one line of PENMAN, with each node defined at its first occurrence."""
    import penman

    variables: dict[Node, str] = {}

    def make_branch(node: Node | str) -> Any:
        if isinstance(node, str):
            return node
        if node in variables:
            return variables[node]
        variables[node] = f"x{len(variables)}"
        concept = _RESERVED.sub("-", node.concept).strip("-") or "thing"
        edges = [(f":{role}", make_branch(target)) for role, target in node.edges]
        return variables[node], [("/", concept), *edges]

    return penman.format(penman.Tree(make_branch(root)), indent=None)
