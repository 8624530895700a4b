"""The decode options, each declared once.

A field of `DecodeConfig` is an option of `decode`, `explain` and `compare`, a keyword in Python,
and a field of an HTTP request and of the OpenAPI schema.
"""

import math
from collections.abc import Sequence
from dataclasses import Field, asdict, dataclass, field, fields
from itertools import accumulate
from typing import Any, Literal

from hlgen_jax.config.section import Section
from hlgen_jax.core.errors import UserError

Case = Literal["auto", "sentence", "title", "upper", "lower"]
Precision = Literal["auto", "float32", "bfloat16"]
# The options that also apply to sampling and to scoring.
MODEL_OPTIONS = "length_penalty", "max_tokens", "batch_size", "precision"
# Those that affect the score of a given headline.
SCORING_OPTIONS = "length_penalty", "batch_size", "precision"


@dataclass(frozen=True)
class OptionInfo:
    """What the interfaces need to know about a decode option, besides its name, type and range."""

    help: str = ""
    # The maximum in an HTTP request, for an option whose cost grows with its value.
    http_max: int | None = None
    # Whether each value compiles new programs, so that a server must bound the values in use.
    recompiles: bool = False
    # If false, runs and resumed jobs that differ only in this option count as the same.
    affects_output: bool = True
    # The label of a numeric input on the server's page, and its initial value.
    form_label: str = ""
    form_value: int | None = None


def define_option(
    default: object, description: str, bounds: tuple[float, float] | None = None, **info: Any
) -> Any:
    """Return a field with help text, inclusive `bounds` for a number, and other `OptionInfo`."""
    metadata: dict[str, Any] = {"option": OptionInfo(description, **info)}
    if bounds:
        metadata["range"] = bounds
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class DecodeConfig(Section):
    """The search's options. A run's values are the defaults wherever that run decodes."""

    beam: int = define_option(4, "Hypotheses kept at each step. 1 is greedy.", (1, 64), http_max=8)
    length_penalty: float = define_option(
        1.0, "The exponent of the length that divides a log-probability.", (0, 4)
    )
    max_words: int | None = define_option(
        None, "The most words in a headline.", (1, 10_000), http_max=1000, form_label="Most words"
    )
    max_chars: int | None = define_option(
        None, "The most characters in a headline.", (1, 10_000), form_label="Most characters"
    )
    candidates: int = define_option(
        1,
        "The most different headlines to list.",
        (1, 64),
        http_max=8,
        form_label="Candidates",
        form_value=3,
    )
    batch_size: int = define_option(
        64,
        "The most articles that a device searches at once.",
        (1, 4096),
        http_max=64,
        recompiles=True,
        affects_output=False,
    )
    max_tokens: int = define_option(
        24, "The most tokens in a headline.", (1, 256), http_max=64, recompiles=True
    )
    min_words: int = define_option(1, "The fewest words in a headline.", (1, 256), http_max=30)
    fact_check: bool = define_option(
        True, "Check headlines against the article: warn, rerank, and give a support_probability."
    )
    plain: bool = define_option(
        False,
        "Run a plain beam search: no word constraints, fact check, reranking or recasing.",
        recompiles=True,
    )
    case: Case = define_option(  # noqa: RUF009
        "auto", "The capitalization. auto follows the training headlines."
    )
    precision: Precision = define_option(  # noqa: RUF009
        "float32", "The matmul dtype. auto is bfloat16 where the hardware has it.", recompiles=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("max_words", "max_tokens"):
            limit = getattr(self, name)
            if self.min_words > (limit or math.inf):
                raise UserError(f"min_words must be at most {name}={limit}, got {self.min_words}.")
        if self.plain:
            self._check_plain_options()

    def _check_plain_options(self) -> None:
        for name in ("max_words", "max_chars", "min_words", "case"):
            value, default = getattr(self, name), getattr(DecodeConfig, name)
            if value != default:
                raise UserError(f"{name} must be {default} in a plain search, got {value}.")
        if self.candidates > self.beam:
            raise UserError(
                f"candidates must be at most beam={self.beam} in a plain search, "
                f"got {self.candidates}."
            )

    @property
    def checks_headlines(self) -> bool:
        """Whether headlines get fact warnings and a support probability."""
        return self.fact_check and not self.plain

    def reduce_to_model_options(self) -> "DecodeConfig":
        """Return a plain search of one hypothesis with these `MODEL_OPTIONS`."""
        options = {name: getattr(self, name) for name in MODEL_OPTIONS}
        return DecodeConfig(beam=1, plain=True, **options)

    def normalize_score(self, log_prob: float, token_count: int) -> float:
        """Return the score of a headline whose `token_count` includes the end token."""
        return log_prob / token_count**self.length_penalty

    def compute_mean_log_prob(self, score: float, token_count: int) -> float:
        """Return the log-probability per token of a headline whose `normalize_score` is `score`."""
        return score * token_count ** (self.length_penalty - 1)

    def exceeds_limits(self, headline: str) -> bool:
        """Return whether `headline` has too many words or characters."""
        has_too_many_words = len(headline.split()) > (self.max_words or math.inf)
        return has_too_many_words or len(headline) > (self.max_chars or math.inf)

    def has_enough_words(self, word_count: int) -> bool:
        """Return whether a headline of `word_count` words is long enough."""
        return word_count >= self.min_words

    def truncate_words(self, words: Sequence[str], default_limit: int) -> list[str]:
        """Return the longest prefix of `words` within the limits.

        `default_limit` bounds the word count if `max_words` is None.
        """
        prefix = list(words[: self.max_words or default_limit])
        lengths = accumulate(len(word) + 1 for word in prefix)
        return prefix[: sum(length - 1 <= (self.max_chars or math.inf) for length in lengths)]

    def estimate_relative_cost(self, baseline: "DecodeConfig") -> float:
        """Return the search time as a multiple of `baseline`'s, at least 1."""
        search_count = max(1, 2 * (self.candidates - baseline.candidates) + 1)
        beam_ratio = max(1, self.beam / baseline.beam)
        return search_count * beam_ratio * max(1, self.max_tokens / baseline.max_tokens)

    def get_output_options(self) -> dict[str, Any]:
        """Return the values of the options that can change a headline."""
        options = list_decode_options()
        return {key: value for key, value in asdict(self).items() if options[key][1].affects_output}


def list_decode_options() -> dict[str, tuple[Field[Any], OptionInfo]]:
    """Return each decode option's field and `OptionInfo`, by name."""
    return {
        option.name: (option, option.metadata.get("option", OptionInfo()))
        for option in fields(DecodeConfig)
    }
