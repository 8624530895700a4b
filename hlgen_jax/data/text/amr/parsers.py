"""AMR parsers, and each article's tree: from its supplied graph, or else from a parser."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Article, Tree
from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.data.text.amr.trees import convert_to_tree
from hlgen_jax.data.text.credits import remove_credits
from hlgen_jax.data.text.sentences import get_opening
from hlgen_jax.data.text.spacy_models import get_spacy_model_name, load_spacy
from hlgen_jax.data.text.tokens import UNKNOWN, normalise_text

# The `Tree.source` of a graph that was supplied with its article. Records store it.
SUPPLIED_SOURCE = "the data"
# Parsing time is superlinear in the sentence length.
MAX_SENTENCE_CHARACTERS = 1000


@dataclass(frozen=True)
class Parser:
    """`parse` returns PENMAN for each sentence, or "" on failure. `name` identifies the model."""

    name: str
    parse: Callable[[list[str]], list[str]]


@cache
def _load_rules_parser(model: str) -> Parser:
    from hlgen_jax.data.text.amr import rules  # Its word lists would slow every command's start.

    pipeline = load_spacy(model, "Parsing text that has no AMR graph")
    if missing := {"parser", "lemmatizer"} - set(pipeline.pipe_names):
        raise UserError(
            f"spaCy's model {model} has no {min(missing)}: set HLGEN_SPACY_MODEL to a "
            "complete English pipeline, such as en_core_web_sm."
        )
    name = "rules {}, {lang}_{name} {version}".format(rules.VERSION, **pipeline.meta)
    return Parser(name, rules.make_parser(pipeline))


def _get_amrlib_directory() -> Path:
    directory = Path(os.environ.get("HLGEN_AMRLIB_MODEL", "")).expanduser()
    if not (directory / "amrlib_meta.json").is_file():
        raise UserError(
            "text.amr_parser=amrlib needs a model: unpack a parser from "
            "github.com/bjascob/amrlib-models, and set HLGEN_AMRLIB_MODEL to its directory."
        )
    return directory


def _get_amrlib_name(directory: Path) -> str:
    """Return a path-independent model name, from a hash of the first MiB of each file."""
    digest = hashlib.sha256()
    for path in sorted(path for path in directory.iterdir() if path.is_file()):
        with path.open("rb") as stream:
            digest.update(stream.read(2**20))
    return f"amrlib {digest.hexdigest()[:12]}"


@cache
def _load_amrlib_parser(directory: Path) -> Parser:
    try:
        import amrlib

        model = amrlib.load_stog_model(str(directory))
    except ImportError as error:
        raise UserError(f"Cannot import amrlib ({error}): install the `amrlib` extra.") from error
    except (OSError, ValueError, KeyError) as error:
        cause = describe_cause(error)
        raise UserError(f"amrlib cannot load {directory} ({cause}): unpack it again.") from error
    name = _get_amrlib_name(directory)
    return Parser(name, lambda sentences: [graph or "" for graph in model.parse_sents(sentences)])


def load_parser(config: TextConfig) -> Parser:
    """Load the parser that `config.amr_parser` names."""
    if config.amr_parser == "none":
        return Parser("", lambda sentences: [""] * len(sentences))
    if config.amr_parser == "rules":
        return _load_rules_parser(get_spacy_model_name())
    return _load_amrlib_parser(_get_amrlib_directory())


def get_parser_name(config: TextConfig) -> str:
    """Return `load_parser(config).name`, without loading amrlib's large model."""
    if config.amr_parser == "amrlib":
        return _get_amrlib_name(_get_amrlib_directory())
    return load_parser(config).name


def get_sentence_to_parse(text: str) -> str:
    """Return the opening of `text`, with parsable placeholders for masked digits and `<unk>`."""
    opening = " ".join(get_opening(remove_credits(normalise_text(text))))
    sentence = " ".join(opening[:MAX_SENTENCE_CHARACTERS].split())
    if sentence.islower() and not any(map(str.isdigit, sentence)):
        sentence = sentence.replace("#", "1")
    return sentence.replace(UNKNOWN, "Unk")


def find_trees(
    articles: Sequence[Article],
    config: TextConfig,
    parse: Callable[[Parser, list[str]], list[str]] = lambda parser, batch: parser.parse(batch),
) -> list[Tree]:
    """Return a tree for each article. The parser is loaded only if an article has no graph."""
    trees: dict[int, Tree] = {}
    for index, article in enumerate(articles):
        if tree_json := article.prepared.get("tree"):
            trees[index] = Tree(*json.loads(tree_json))
        elif article.amr is not None:
            trees[index] = convert_to_tree(article.amr, config.max_amr_nodes, SUPPLIED_SOURCE)
    if unparsed_indices := [index for index in range(len(articles)) if index not in trees]:
        parser = load_parser(config)
        graphs = parse(
            parser, [get_sentence_to_parse(articles[index].text) for index in unparsed_indices]
        )
        for index, graph in zip(unparsed_indices, graphs, strict=True):
            trees[index] = convert_to_tree(graph, config.max_amr_nodes, parser.name)
    return [trees[index] for index in range(len(articles))]


def serialize_tree(tree: Tree) -> str:
    """Serialize `tree` for records, so that decoding them needs neither a parser nor penman."""
    return json.dumps(list(vars(tree).values()), separators=(",", ":"))
