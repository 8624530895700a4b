"""transformers' safetensors to the parameters of `models.t5`."""

from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.models.t5.config import T5Config
from hlgen_jax.models.t5.files import T5Architecture, list_weight_files
from hlgen_jax.models.t5.vocabulary import T5Vocabulary


class _Tensors:
    """A model's tensors by name, read on demand."""

    def __init__(self, name: str) -> None:
        files = [safe_open(path, "numpy") for path in list_weight_files(name)]
        self.files = {key: file for file in files for key in file.keys()}  # noqa: SIM118

    def read_tensor(self, name: str, *shape: int) -> np.ndarray:
        """Return the tensor `name`, whose shape must end in `shape`."""
        tensor = self.files[f"{name}.weight"].get_tensor(f"{name}.weight")
        if tensor.shape[-len(shape) :] != shape:
            raise ValueError(f"{name} has the shape {tensor.shape}")
        return tensor.astype(np.float32, copy=False)


def _read_stack(tensors: _Tensors, name: str, sizes: T5Architecture) -> dict[str, Any]:
    hidden, inner = sizes.hidden_size, sizes.heads * sizes.head_size

    def read_kernels(layer: str, names: tuple[str, ...], size: int) -> dict[str, np.ndarray]:
        """Read the input kernels of a layer of `size` units, and last its output kernel."""
        shapes = [(size, hidden)] * (len(names) - 1) + [(hidden, size)]
        pairs = zip(names, shapes, strict=True)
        return {key: tensors.read_tensor(f"{layer}.{key}", *shape).T for key, shape in pairs}

    def read_block(index: int) -> dict[str, Any]:
        layers = [f"{name}.block.{index}.layer.{i}" for i in range(2 + (name == "decoder"))]
        feed_forward_names = ("wi_0", "wi_1", "wo") if sizes.gated else ("wi", "wo")
        parts: dict[str, Any] = {
            "norms": np.stack(
                [tensors.read_tensor(f"{layer}.layer_norm", hidden) for layer in layers]
            ),
            "own": read_kernels(f"{layers[0]}.SelfAttention", tuple("qkvo"), inner),
            "feed_forward": read_kernels(
                f"{layers[-1]}.DenseReluDense", feed_forward_names, sizes.feed_forward_size
            ),
        }
        if name == "decoder":
            parts["cross"] = read_kernels(f"{layers[1]}.EncDecAttention", tuple("qkvo"), inner)
        return parts

    count = sizes.decoder_layers if name == "decoder" else sizes.encoder_layers
    positions = f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias"
    return {
        "positions": tensors.read_tensor(positions, sizes.position_buckets, sizes.heads),
        "norm": tensors.read_tensor(f"{name}.final_layer_norm", hidden),
        **{f"blocks_{index}": read_block(index) for index in range(count)},
    }


def read_t5(config: T5Config, vocabulary: T5Vocabulary) -> dict[str, Any]:
    """Return the pretrained parameters on the host, without the sentinel tokens' rows."""
    sizes, ids = config.architecture, vocabulary.original_ids
    try:
        tensors = _Tensors(config.name)
        head = "lm_head" if "lm_head.weight" in tensors.files else "shared"
        return {
            "embeddings": tensors.read_tensor("shared", sizes.hidden_size)[ids],
            "head": tensors.read_tensor(head, sizes.hidden_size)[ids].T,
            "encoder": _read_stack(tensors, "encoder", sizes),
            "decoder": _read_stack(tensors, "decoder", sizes),
        }
    except (SafetensorError, LookupError, ValueError) as error:
        raise UserError(
            f"The weights of {config.name} are damaged, or not those of its config.json "
            f"({describe_cause(error)}): copy them again."
        ) from error
