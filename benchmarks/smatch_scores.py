"""The built-in parser's Smatch against files of AMR graphs that have `::snt` or `::tok` lines.

python -m benchmarks.smatch_scores FILE [--start N] [--stop N]
"""

import argparse
import random
import re
import time
from pathlib import Path

import smatch

from hlgen_jax.config import TextConfig
from hlgen_jax.data.readers.graphs import read_penman
from hlgen_jax.data.text.amr.parsers import load_parser
from hlgen_jax.data.text.tokens import normalise_text

# Alignments are not part of a graph, and Smatch conventionally excludes :wiki links.
_UNSCORED = re.compile(r'~(?:e\.)?[\d,]+|:wiki (?:-|"[^"]*")')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--start", type=int)
    parser.add_argument("--stop", type=int)
    args = parser.parse_args()
    articles = list(read_penman(args.file))[args.start : args.stop]
    sentences = [normalise_text(re.sub(r" @(.)@ ", r"\1", article.text)) for article in articles]
    sentences = [" ".join(re.sub(r"</?\w+[^<>]*>", " ", text).split()) for text in sentences]
    amr_parser = load_parser(TextConfig(amr_parser="rules"))
    start = time.perf_counter()
    graphs = amr_parser.parse(sentences)
    speed = len(graphs) / (time.perf_counter() - start)

    totals = [0, 0, 0]
    random.seed(0)
    for predicted_graph, article in zip(graphs, articles, strict=True):
        reference_graph = " ".join(_UNSCORED.sub("", article.amr).split())
        counts = smatch.get_amr_match(predicted_graph or "(x / amr-empty)", reference_graph)
        smatch.match_triple_dict.clear()
        totals = [total + count for total, count in zip(totals, counts, strict=True)]
    precision, recall, f1 = smatch.compute_f(*totals)
    print(
        f"{args.file.name}, {len(graphs)} graphs: Smatch {f1:.3f} (precision {precision:.3f}, "
        f"recall {recall:.3f}); {speed:.0f} sentences/s with {amr_parser.name}"
    )


if __name__ == "__main__":
    main()
