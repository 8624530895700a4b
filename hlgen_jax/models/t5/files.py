"""A pretrained T5's files, in a directory or on huggingface.co, as transformers saves them."""

import json
import logging
import re
from contextlib import nullcontext
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path

from hlgen_jax.config.section import Section, define_number
from hlgen_jax.core.command_mode import COMMAND_MODE
from hlgen_jax.core.errors import UserError, describe_cause

log = logging.getLogger(__name__)

MODEL_FILES = _CONFIG, VOCABULARY_FILE, _WEIGHTS = (
    "config.json",
    "spiece.model",
    "model.safetensors",
)
# Any other owner needs `hf:`, since a mistyped runs/t5-archive must never be looked for online.
_HUB_NAME = re.compile(r"hf:([\w.-]+/[\w.-]+)|(google(?:-t5)?/[\w.-]*t5[\w.-]*)")
_HINT = "give a T5's directory, a name such as google/flan-t5-small, or hf:OWNER/NAME"


@dataclass(frozen=True)
class T5Architecture(Section):
    """What a pretrained model's config.json says. These defaults are flan-t5-small's."""

    hidden_size: int = define_number(512, 1)
    heads: int = define_number(6, 1)
    head_size: int = define_number(64, 1)
    feed_forward_size: int = define_number(1024, 1)
    encoder_layers: int = define_number(8, 1)
    decoder_layers: int = define_number(8, 1)
    gated: bool = True
    # Whether the decoder's output is divided by √hidden_size, as it is where weights are tied.
    scaled: bool = False
    position_buckets: int = define_number(32, 4)
    max_distance: int = define_number(128, 4)


def _parse_hub_name(name: str) -> str | None:
    match = None if Path(name).exists() else _HUB_NAME.fullmatch(name)
    return match and (match[1] or match[2])


def is_pretrained(name: str) -> bool:
    """Return whether `name` is a pretrained model. This uses no network."""
    return bool(_parse_hub_name(name)) or Path(expanduser(name), _CONFIG).is_file()


def _find_file(name: str, file: str) -> Path | None:
    """Return the path of `file`, or None if the model lacks it. A cached file is reused."""
    if not is_pretrained(name):
        raise UserError(f"No pretrained model at {name}: {_HINT}.")
    if not (repository := _parse_hub_name(name)):
        path = Path(expanduser(name), file)
        return path if path.is_file() else None
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils import disable_progress_bars

    try:
        if cached := try_to_load_from_cache(repository, file):
            return Path(cached) if isinstance(cached, str) else None
        log.info("Downloading %s of %s from huggingface.co", file, repository)
        with nullcontext() if COMMAND_MODE.is_set() else disable_progress_bars():
            return Path(hf_hub_download(repository, file))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # It does not wrap its HTTP client's errors.
        raise UserError(
            f"Cannot download {repository} ({describe_cause(error)}): check the name and the "
            "network, or give the model's directory."
        ) from None  # With its cause, it would count as a host failure, which launchers retry.


def fetch_model_file(name: str, file: str) -> Path:
    """Return the path of a `file` that the model `name` must have."""
    if not (path := _find_file(name, file)):
        raise UserError(f"{name} has no {file}: give a model with {', '.join(MODEL_FILES)}.")
    return path


def list_weight_files(name: str) -> list[Path]:
    """Return the one safetensors file, or the shards of a large model."""
    if _find_file(name, _WEIGHTS) or not (index := _find_file(name, f"{_WEIGHTS}.index.json")):
        return [fetch_model_file(name, _WEIGHTS)]
    try:
        shards = {Path(file).name for file in json.loads(index.read_bytes())["weight_map"].values()}
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{index} is damaged: copy it again.") from error
    return [fetch_model_file(name, file) for file in sorted(shards)]


def read_architecture(name: str) -> T5Architecture:
    """Return the settings in the model's config.json. Missing keys take T5 1.0's values."""
    path = fetch_model_file(name, _CONFIG)
    try:
        stored = json.loads(path.read_bytes())
        model_type, feed_forward = stored["model_type"], stored.get("feed_forward_proj", "relu")
        if model_type != "t5" or feed_forward not in ("relu", "gated-gelu"):
            raise UserError(f"{name} is no T5 or Flan-T5: {_HINT}.")
        tied = stored.get("tie_word_embeddings", True)
        return T5Architecture(
            hidden_size=stored["d_model"],
            heads=stored["num_heads"],
            head_size=stored["d_kv"],
            feed_forward_size=stored["d_ff"],
            encoder_layers=stored["num_layers"],
            decoder_layers=stored.get("num_decoder_layers") or stored["num_layers"],
            gated=feed_forward != "relu",
            scaled=stored.get("scale_decoder_outputs", tied),
            position_buckets=stored.get("relative_attention_num_buckets", 32),
            max_distance=stored.get("relative_attention_max_distance", 128),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} does not describe a T5: {_HINT}.") from error
