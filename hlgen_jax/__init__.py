"""Headline generation in JAX. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hlgen_jax.core.command_mode import suppress_default_logging
from hlgen_jax.core.documents import Article, Candidate, Headline, HeadlineScore
from hlgen_jax.core.errors import UserError

if TYPE_CHECKING:
    from hlgen_jax.api.comparing import Comparison, compare_models
    from hlgen_jax.api.evaluating import Evaluation, evaluate_headlines
    from hlgen_jax.api.params import load_params
    from hlgen_jax.api.preparing import PreparedRecords, prepare_records
    from hlgen_jax.api.reviewing import ReviewSheet, create_review_sheet, tally_review_sheet
    from hlgen_jax.api.training import train_model
    from hlgen_jax.core.explanations import Explanation
    from hlgen_jax.decoding.generator import HeadlineGenerator
    from hlgen_jax.evaluation.review.tally import ReviewTally
    from hlgen_jax.training.summary import TrainingResult

__all__ = [
    "Article",
    "Candidate",
    "Comparison",
    "Evaluation",
    "Explanation",
    "Headline",
    "HeadlineGenerator",
    "HeadlineScore",
    "PreparedRecords",
    "ReviewSheet",
    "ReviewTally",
    "TrainingResult",
    "UserError",
    "compare_models",
    "create_review_sheet",
    "evaluate_headlines",
    "load_params",
    "prepare_records",
    "tally_review_sheet",
    "train_model",
]

# These are imported on first use, so that `hlgen --help` loads no NumPy.
_LAZY_MODULES = {
    "Comparison": "api.comparing",
    "Evaluation": "api.evaluating",
    "Explanation": "core.explanations",
    "HeadlineGenerator": "decoding.generator",
    "PreparedRecords": "api.preparing",
    "ReviewSheet": "api.reviewing",
    "ReviewTally": "evaluation.review.tally",
    "TrainingResult": "training.summary",
    "compare_models": "api.comparing",
    "create_review_sheet": "api.reviewing",
    "evaluate_headlines": "api.evaluating",
    "load_params": "api.params",
    "prepare_records": "api.preparing",
    "tally_review_sheet": "api.reviewing",
    "train_model": "api.training",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with suppress_default_logging():
        return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
