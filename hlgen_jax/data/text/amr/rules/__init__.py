"""An approximate AMR parser: rules over spaCy's dependency parse and entities.

It has no PropBank and no co-reference, so senses and most numbered roles are guesses.
"""

from collections.abc import Callable
from typing import Any

from hlgen_jax.data.text.amr.rules.clauses import GraphBuilder
from hlgen_jax.data.text.amr.rules.graph import format_penman

# Identifies the parser in runs and in the parse cache. Increment it whenever a rule changes.
VERSION = 1


def make_parser(pipeline: Any) -> Callable[[list[str]], list[str]]:
    """Return a function that parses sentences to PENMAN with a spaCy `pipeline`.

    A sentence with no words gives "".
    """
    verbs = frozenset(pipeline.get_pipe("lemmatizer").lookups.get_table("lemma_index", {})["verb"])

    def parse_sentences(sentences: list[str]) -> list[str]:
        documents = pipeline.pipe(sentences, batch_size=96)
        roots = (GraphBuilder(document, verbs).build_graph() for document in documents)
        return [format_penman(root) if root else "" for root in roots]

    return parse_sentences
