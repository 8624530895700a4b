"""An experiment's settings, with their defaults and ranges.

The defaults make SLGen, with the values of Zhang et al. 2020, Section 4, where it gives any. Stored
runs and records take a new setting's default, so outside `DecodeConfig` it must do what was done
before it existed.
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from hlgen_jax.config.decoding import DecodeConfig, Precision
from hlgen_jax.config.registry import get_family
from hlgen_jax.config.section import Section, define_number
from hlgen_jax.core.errors import UserError

if TYPE_CHECKING:
    from hlgen_jax.data.records.featurizer import Featurizer
    from hlgen_jax.models.base.config import ModelConfig


@dataclass(frozen=True)
class TextConfig(Section):
    """How text becomes features, in training and decoding alike."""

    entities: Literal["capitals", "spacy"] = "capitals"
    max_tokens: int = define_number(2560, 8, 8192)
    max_sentences: int = define_number(320, 1, 1024)
    max_sentence_tokens: int = define_number(64, 2, 512)
    source_vocabulary: int = define_number(80_000, 8)
    headline_vocabulary: int = define_number(10_000, 8)
    min_count: int = define_number(1, 1)
    preprocessing: Literal["plain", "paper"] = "plain"
    opening_only: bool = False
    amr_parser: Literal["rules", "amrlib", "none"] = "rules"
    max_amr_nodes: int = define_number(128, 1, 256)
    pieces: int | None = define_number(None, 400, 200_000)
    max_pieces: int = define_number(128, 32, 8192)
    prompt: str = ""


@dataclass(frozen=True)
class DataConfig(Section):
    """Which articles `prepare` keeps, and how it splits them. Words are split at white space."""

    min_headline_words: int = define_number(3, 1)
    max_headline_words: int = define_number(15, 1)
    min_text_words: int = define_number(20, 1)
    max_text_words: int = define_number(2000, 1)
    max_headline_repeats: int = define_number(50, 1)
    held_out: int = define_number(2000, 1)
    split_seed: int = define_number(0, 0, 2**31 - 1)
    paper_filter: bool = False
    test_sample: int | None = define_number(None, 1)
    amr_pairs: int = define_number(1_000_000, 1)
    text_column: str = ""
    headline_column: str = ""
    id_column: str = ""
    date_column: str = ""
    encoding: str = ""
    split_by: Literal["hash", "date"] = "hash"
    date_order: Literal["unknown", "day_first", "month_first"] = "unknown"


@dataclass(frozen=True)
class TrainConfig(Section):
    """The optimizer and the loop."""

    seed: int = define_number(0, 0, 2**31 - 1)
    batch_size: int = define_number(64, 1)
    learning_rate: float = define_number(5e-4, 0)
    clip_norm: float = define_number(5.0, 1e-6)
    epochs: int = define_number(15, 1)
    patience: int = define_number(3, 1)
    validate_every: int | None = define_number(None, 1)
    checkpoint_minutes: float = define_number(10.0, 0)
    precision: Precision = "auto"
    buckets: int = define_number(5, 1, 32)
    microbatch_tokens: int | None = define_number(None, 1)
    tensorboard: bool = True
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    decay: float = define_number(1.0, 0.01, 1)
    max_embedding_norm: float | None = define_number(None, 1e-6)
    amr_learning_rate: float | None = define_number(None, 0)
    shard_weights: bool = False
    weight_decay: float = define_number(0.0, 0)
    schedule: Literal["constant", "trapezoid"] = "constant"
    select: Literal["loss", "probability"] = "loss"
    loss_term: str = ""
    loss_weight: float = define_number(1.0, 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight_decay and self.optimizer != "adamw":
            raise UserError(f"train.weight_decay needs optimizer=adamw, got {self.optimizer!r}.")


@dataclass(frozen=True)
class Experiment(Section):
    """Everything that decides a run."""

    model: "ModelConfig" = field(default_factory=lambda: get_family("slgen")())
    text: TextConfig = TextConfig()
    data: DataConfig = DataConfig()
    train: TrainConfig = TrainConfig()
    decode: DecodeConfig = field(default_factory=DecodeConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.model, Section) and hasattr(self.model, "check_text_settings")):
            raise UserError(f"model must be a ModelConfig, got {self.model!r}.")
        self.model.check_text_settings(self.text)

    @property
    def two_phase(self) -> bool:
        """Whether a first phase trains a part of the model, which the second freezes."""
        return len(self.model.plan_phases(self.train)) > 1

    def build_featurizer(self) -> "Featurizer":
        """Return the featurizer of the features that the model reads."""
        model = self.model
        return model.featurizer_class(self.text, model.features, model.define_features())

    def resolve_model(self, earlier: "Experiment | None" = None) -> "Experiment":
        """Return this config with the model's derived settings, which an `earlier` run may have."""
        return replace(self, model=self.model.resolve_settings(earlier.model if earlier else None))
