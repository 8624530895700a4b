"""T5's settings, and how a pretrained model fills them in."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

from hlgen_jax.config import DecodeConfig, Experiment, TextConfig, TrainConfig
from hlgen_jax.config.section import define_number
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.records.features import Feature
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.models.base.config import ModelConfig, PhasePlan
from hlgen_jax.models.t5 import files
from hlgen_jax.models.t5.features import PROMPT_FEATURES, PromptFeaturizer
from hlgen_jax.models.t5.files import T5Architecture
from hlgen_jax.models.t5.vocabulary import load_t5_vocabulary

# The top-level parameters that each value of `model.frozen` freezes.
_EMBEDDINGS = "embeddings", "head"
_FROZEN = {"nothing": (), "embeddings": _EMBEDDINGS, "base": (*_EMBEDDINGS, "encoder", "decoder")}
_ZERO_SHOT_DECODE = DecodeConfig(max_tokens=31, batch_size=16, precision="auto")


@dataclass(frozen=True)
class T5Config(ModelConfig):
    """A pretrained T5 and an optional structure encoder. `train` fills in the `architecture`."""

    family: str = "t5"
    name: str = "google/flan-t5-small"
    structure: Literal["off", "slgen", "amr"] = "off"
    structure_size: int = define_number(128, 1)
    frozen: Literal["nothing", "embeddings", "base"] = "embeddings"
    dropout: float = define_number(0.0, 0, 0.95)
    architecture: T5Architecture = field(default_factory=T5Architecture)

    featurizer_class: ClassVar = PromptFeaturizer
    required_text_settings: ClassVar = ("prompt",)
    derived_settings: ClassVar = ("architecture",)
    pretrained_files: ClassVar = files.MODEL_FILES
    is_matmul_bound: ClassVar = True
    reranks_by_support: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frozen == "base" and self.structure == "off":
            raise UserError("model.frozen=base needs model.structure=slgen or amr, got 'off'.")

    def get_model_class(self) -> type:
        from hlgen_jax.models.t5.model import T5

        return T5

    @property
    def features(self) -> tuple[str, ...]:
        return ("lead", *{"off": (), "slgen": ("outline",), "amr": ("tree",)}[self.structure])

    def define_features(self) -> Mapping[str, Feature]:
        return PROMPT_FEATURES

    def check_text_settings(self, text: TextConfig) -> None:
        super().check_text_settings(text)
        if "{}" not in text.prompt:
            raise UserError(f"text.prompt must contain {{}} for the article, got {text.prompt!r}.")

    def plan_phases(self, train: TrainConfig) -> list[PhasePlan]:
        return [PhasePlan(self, train.learning_rate, lambda name: name not in _FROZEN[self.frozen])]

    def list_free_settings(self, base: Self) -> tuple[str, ...]:
        """A new structure encoder starts from fresh weights, so its size is free too."""
        free = "dropout", "structure", "frozen", "architecture"
        return free if self.structure == base.structure else (*free, "structure_size")

    def resolve_settings(self, earlier: ModelConfig | None) -> Self:
        """An `earlier` run of the same T5 has the architecture, so resuming needs no download."""
        if isinstance(earlier, T5Config) and earlier.name == self.name:
            return replace(self, architecture=earlier.architecture)
        return replace(self, architecture=files.read_architecture(self.name))

    def add_pretrained_vocabularies(self, vocabularies: Vocabularies) -> Vocabularies:
        if "t5" in vocabularies:
            return vocabularies
        return vocabularies | {"t5": load_t5_vocabulary(self.name)}

    @classmethod
    def is_pretrained_name(cls, name: str) -> bool:
        return files.is_pretrained(name)

    @classmethod
    def describe_pretrained(cls, name: str) -> Experiment:
        model = cls(name=name).resolve_settings(None)
        # T5 1.0 follows only the prompts of its pretraining tasks.
        is_flan = model.architecture.gated
        prompt = "{} What is a good title for this?" if is_flan else "summarize: {}"
        text = TextConfig(prompt=prompt, max_pieces=128)
        return Experiment(model, text, decode=_ZERO_SHOT_DECODE)
