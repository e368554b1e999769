"""What a checkpoint's configuration says about each layer.

The tensors' names tell who wrote a layer. They do not show FP8 activations,
rotations at run time, or that an input scale was lost; only this does.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ._shards import read_json
from ._source import BLOCK

#: Each setting's default in compressed-tensors, and the values that mean NVFP4.
_SETTINGS: dict[str, tuple[Any, tuple[Any, ...]]] = {
    "num_bits": (8, (4,)),
    "type": ("int", ("float",)),
    "group_size": (None, (BLOCK,)),
    "symmetric": (True, (True,)),
    # Ordering by weight is undone before the weights are stored.
    "actorder": (None, (None, False, "weight", "static")),
}
#: These transforms are already part of the stored weights.
_FOLDED = ("weight_input", "weight_output")


class _UnsupportedError(Exception):
    """Holds the setting that is to blame."""


def _expect(what: str, value: Any, allowed: tuple[Any, ...]) -> None:
    if value not in allowed:
        raise _UnsupportedError(f"{what} = {value!r}")


def _judge_modelopt(config: dict[str, Any], layer: str) -> bool | None:
    if config.get("quant_algo") == "MIXED_PRECISION":
        listed = config.get("quantized_layers", {})
        # One entry may stand for all the experts under it.
        while layer and layer not in listed:
            layer = layer.rpartition(".")[0]
        if not layer:
            return None
        config = listed[layer]
    _expect("quant_algo", config.get("quant_algo"), ("NVFP4", "W4A16_NVFP4"))
    _expect("group_size", config.get("group_size"), (None, BLOCK))
    _expect("pre_quant_scale", config.get("pre_quant_scale"), (None, False))
    return bool(config["quant_algo"] == "NVFP4")


def _find_scheme(config: dict[str, Any], layer: str) -> Any:
    """A layer's own name counts for most, then a pattern, then its class."""
    schemes = {
        target: scheme
        for scheme in (config.get("config_groups") or {}).values()
        for target in scheme["targets"]
    }
    patterns = [t for t in sorted(schemes) if t[:3] == "re:" and re.match(t[3:], layer)]
    return next(
        (schemes[t] for t in (layer, *patterns, "Linear") if t in schemes), None
    )


def _judge_compressed_tensors(config: dict[str, Any], layer: str) -> bool | None:
    scheme = _find_scheme(config, layer)
    if scheme is None:
        return None
    stored = scheme.get("format") or config.get("format")
    _expect("format", stored, (None, "nvfp4-pack-quantized", "mixed-precision"))
    for side in ("weights", "input_activations"):
        for key, (default, allowed) in _SETTINGS.items() if scheme.get(side) else ():
            _expect(f"{side}.{key}", scheme[side].get(key, default), allowed)
    _expect("output_activations", scheme.get("output_activations"), (None,))
    inputs = scheme.get("input_activations")
    return bool(inputs) and inputs.get("dynamic") is not True


class Flavour:
    """The quantization settings in a directory, which may have none."""

    def __init__(self, directory: Path) -> None:
        self._configs: dict[Path, Any] = {}
        if (path := directory / "hf_quant_config.json").exists():
            self._configs[path] = read_json(path)
        if (path := directory / "config.json").exists():
            model = read_json(path)
            for holder in (model.get("text_config"), model):
                if isinstance(holder, dict) and holder.get("quantization_config"):
                    self._configs[path] = holder["quantization_config"]

    @contextlib.contextmanager
    def _blaming(self, tensor: str, path: Path) -> Iterator[None]:
        try:
            yield
        except _UnsupportedError as setting:
            raise ValueError(
                f"{tensor} is of a flavour that is not supported: {path} has {setting}"
            ) from None
        except (AttributeError, LookupError, TypeError, re.error) as error:
            raise ValueError(
                f"cannot tell how {tensor} is quantized: the settings in {path} are "
                f"malformed ({error!r})"
            ) from None

    def expect_no_transform(self, tensor: str) -> None:
        """A transform at run time changes unquantized layers too."""
        for path, config in self._configs.items():
            with self._blaming(tensor, path):
                groups = (config.get("transform_config") or {}).get("config_groups", {})
                for group in groups.values():
                    for use in group["apply"]:
                        _expect("a transform with location", use["location"], _FOLDED)

    def has_input_scale(self, tensor: str) -> bool | None:
        """Whether a packed weight must come with one, or None if nothing says.

        Raises ValueError if its layer is not plain NVFP4.
        """
        layer, answer = tensor.rpartition(".")[0], None
        for path, config in self._configs.items():
            with self._blaming(tensor, path):
                settings = config.get("quantization", config)
                if "quant_algo" in settings:
                    said = _judge_modelopt(settings, layer)
                else:
                    method = config.get("quant_method")
                    _expect("quant_method", method, ("compressed-tensors", "modelopt"))
                    said = _judge_compressed_tensors(config, layer)
            answer = said if answer is None else answer
        return answer
