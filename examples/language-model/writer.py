"""Writes an NVFP4 checkpoint with compressed-tensors, rounding to nearest."""

import copy
import tempfile
from pathlib import Path
from typing import Any

import torch
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import (
    QuantizationConfig,
    apply_quantization_config,
    preset_name_to_scheme,
)
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from torch import Tensor, nn
from tqdm import tqdm


def _find_input_peaks(model: Any, windows: Tensor) -> dict[str, Tensor]:
    """The largest magnitude that each linear layer is given."""
    names = {x: name for name, x in model.named_modules() if isinstance(x, nn.Linear)}
    peaks: dict[str, Tensor] = {}

    def note(layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        peak = inputs[0].abs().amax().float()
        peaks[names[layer]] = peak.maximum(peaks.get(names[layer], peak))

    hooks = [layer.register_forward_pre_hook(note) for layer in names]
    for window in tqdm(windows, "Calibrating"):
        model(window[None], use_cache=False)
    for hook in hooks:
        hook.remove()
    return peaks


@torch.no_grad()
def write_checkpoint(original: Any, windows: Tensor, folder: Path) -> None:
    """Quantizes every linear layer but the last. `windows` has rows of tokens."""
    model = copy.deepcopy(original)
    input_peaks = _find_input_peaks(model, windows)
    scheme = preset_name_to_scheme("NVFP4", ["Linear"])
    config = QuantizationConfig(config_groups={"all": scheme}, ignore=["lm_head"])
    apply_quantization_config(model, config)

    for name, peak in tqdm(input_peaks.items(), "Fitting scales"):
        layer = model.get_submodule(name)
        if hasattr(layer, "quantization_scheme"):
            blocks = layer.weight.float().unflatten(-1, (-1, scheme.weights.group_size))
            low, high = blocks.aminmax(dim=-1)
            divisor = generate_gparam(low.min(), high.max())
            scales, _ = calculate_qparams(low, high, scheme.weights, divisor)
            layer.weight_scale.copy_(scales)
            layer.weight_global_scale.copy_(divisor)
            layer.input_global_scale.copy_(generate_gparam(-peak, peak))

    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    # The folder appears whole or not at all.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "checkpoint")
        model.save_pretrained(draft)
        compressor.update_config(draft)
        draft.rename(folder)
