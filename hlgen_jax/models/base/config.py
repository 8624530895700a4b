"""What the commands, the records and the trainer ask of a model family. It imports no JAX."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hlgen_jax.config import Experiment, TextConfig, TrainConfig
from hlgen_jax.config.section import Section
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.features import Feature
from hlgen_jax.data.records.featurizer import Featurizer
from hlgen_jax.data.records.store import Split
from hlgen_jax.data.text.vocabulary import Vocabularies


class PhasePlan(NamedTuple):
    """One phase of training."""

    model: "ModelConfig"
    learning_rate: float
    # Whether the phase updates the top-level parameter of this name.
    is_trainable: Callable[[str], bool] = lambda name: True
    # The indices of the training records that the phase reads.
    select_examples: Callable[[Split], np.ndarray] = lambda split: np.arange(len(split))


@dataclass(frozen=True)
class ModelConfig(Section):
    """A family's `model.*` settings. A subclass sets `family` and defines `get_model_class`."""

    family: str = ""

    featurizer_class: ClassVar[type[Featurizer]] = Featurizer
    # Which of `text.pieces` and `text.prompt` the family needs. The other must be unset.
    required_text_settings: ClassVar[tuple[str, ...]] = ()
    # The settings that `resolve_settings` fills in, and that `--set` rejects.
    derived_settings: ClassVar[tuple[str, ...]] = ()
    # The `text` settings on which trained weights depend, apart from the vocabularies.
    weight_text_settings: ClassVar[tuple[str, ...]] = ("preprocessing", "opening_only", "pieces")
    # The files of a pretrained model's directory.
    pretrained_files: ClassVar[tuple[str, ...]] = ()
    # Whether a training step is mostly scans, which are faster on two CPU devices than on one.
    is_scan_bound: ClassVar[bool] = False
    # Whether a search is mostly large matmuls, which are slower with more threads than cores.
    is_matmul_bound: ClassVar[bool] = False
    # Whether the support checker selects among a search's hypotheses. It is false for a published
    # model or baseline, whose headlines must remain those of its own search.
    reranks_by_support: ClassVar[bool] = False
    # In that selection, support probabilities from this one up rank equally. At 0 the checker only
    # replaces a doubtful headline, and need not assess the rest of the beam for any other.
    sufficient_support: ClassVar[float] = 1.0

    def get_model_class(self) -> type:
        """Return the family's `HeadlineModel` subclass. Only this method may import JAX."""
        raise NotImplementedError(f"{type(self).__name__} must define get_model_class().")

    @property
    def features(self) -> tuple[str, ...]:
        """The features that the model reads: keys of `FEATURES` or of `define_features()`."""
        return ("words",)

    def define_features(self) -> Mapping[str, Feature]:
        """Return the definitions of the features that are not in `records.features.FEATURES`."""
        return {}

    @property
    def has_word_grid(self) -> bool:
        """Whether a step holds an array over all pairs of words, and needs smaller microbatches."""
        return False

    def check_text_settings(self, text: TextConfig) -> None:
        """Raise `UserError` if the family cannot read text with these settings."""
        for key in ("pieces", "prompt"):
            is_required, value = key in self.required_text_settings, getattr(text, key)
            if is_required != bool(value):
                state = "set" if is_required else "unset"
                raise UserError(
                    f"text.{key} must be {state} for model.family={self.family}, got {value!r}."
                )
        if self.required_text_settings and text.preprocessing == "paper":
            raise UserError(
                "text.preprocessing must be 'plain' when text.pieces or text.prompt is set, "
                "got 'paper'."
            )

    def plan_phases(self, train: TrainConfig) -> list[PhasePlan]:
        """Return the one or two phases of training, in order."""
        return [PhasePlan(self, train.learning_rate)]

    def list_free_settings(self, base: Self) -> tuple[str, ...]:
        """Return the settings that may differ from those of `base`, the run of `--init-from`."""
        return ("dropout",)

    def resolve_settings(self, earlier: "ModelConfig | None") -> Self:
        """Return this config with its `derived_settings`, from an `earlier` run if that applies."""
        return self

    def add_pretrained_vocabularies(self, vocabularies: Vocabularies) -> Vocabularies:
        """Return `vocabularies`, with those of the pretrained model if they are missing."""
        return vocabularies

    @classmethod
    def is_pretrained_name(cls, name: str) -> bool:
        """Return whether `--model name` is a pretrained model of this family."""
        return False

    @classmethod
    def describe_pretrained(cls, name: str) -> Experiment:
        """Return the config that decodes with the pretrained model `name`, with no training."""
        raise NotImplementedError(f"{cls.__name__} has no pretrained models.")
