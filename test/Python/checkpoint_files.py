# RUN: %with_safetensors %pytest %s
"""Checkpoints whose files change while they are open, or follow other conventions."""

import json
import os
import pickle

import ml_dtypes
import numpy as np
import nvfp4
import pytest
from safetensors.numpy import save, save_file


def layer(number):
    """128 x 64, whose scales have the shape of swizzled ones. All parts differ."""
    return {
        "fc.weight": np.full((128, 32), {1: 0x22, 2: 0x44}[number], np.uint8),
        "fc.weight_scale": np.full((128, 4), number, ml_dtypes.float8_e4m3fn),
        "fc.weight_scale_2": np.array(number, np.float32),
    }


def numbers(checkpoint):
    return set(nvfp4.dequantize(checkpoint.layer("fc").weight).flat)


def write_shards(folder, tensors, marks=None, **index):
    """Puts each tensor in a file of its own, and `marks` in the last."""
    for name, array in tensors.items():
        metadata = marks if name == list(tensors)[-1] else None
        save_file({name: array}, folder / f"{name}.safetensors", metadata)
    index["weight_map"] = {name: f"{name}.safetensors" for name in tensors}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def replace(path, tensors):
    save_file(tensors, path.with_suffix(".new"))
    path.with_suffix(".new").replace(path)


def overwrite(path, tensors):
    """Leaves the inode, the size and the time of modification as they were."""
    before = path.stat()
    path.write_bytes(save(tensors))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_open_file_outlives_its_path(tmp_path):
    save_file(layer(1), path := tmp_path / "model.safetensors")
    checkpoint = nvfp4.Checkpoint(path)
    replace(path, layer(2))
    assert numbers(checkpoint) == {1}
    assert numbers(nvfp4.Checkpoint(path)) == {8}


def test_a_file_that_is_overwritten(tmp_path):
    save_file(layer(1), path := tmp_path / "model.safetensors")
    checkpoint = nvfp4.Checkpoint(path)
    overwrite(path, layer(2))
    with pytest.raises(ValueError, match="has changed since"):
        checkpoint.layer("fc")


@pytest.mark.parametrize("change", [replace, overwrite])
@pytest.mark.parametrize("name", list(layer(1)))
def test_a_shard_that_changes_before_it_is_read(tmp_path, change, name):
    write_shards(tmp_path, layer(1))
    checkpoint = nvfp4.Checkpoint(tmp_path)
    change(tmp_path / f"{name}.safetensors", {name: layer(2)[name]})
    with pytest.raises(ValueError, match=f"{name}.safetensors has changed since"):
        checkpoint.layer("fc")


def test_a_relative_path(tmp_path, monkeypatch):
    for number in (1, 2):
        (tmp_path / str(number)).mkdir()
        write_shards(tmp_path / str(number), layer(number))
    monkeypatch.chdir(tmp_path / "1")
    checkpoint = nvfp4.Checkpoint(".")
    monkeypatch.chdir(tmp_path / "2")
    assert numbers(checkpoint) == {1}
    assert numbers(pickle.loads(pickle.dumps(checkpoint))) == {1}


MARK = {"_quantization_metadata": json.dumps({"layers": {"fc": {"format": "nvfp4"}}})}
NOTE = np.frombuffer(b'{"format": "nvfp4"}', np.uint8)


@pytest.mark.parametrize(
    "more, options",
    [
        ({}, {"marks": MARK}),
        ({"norm.weight": np.ones(4)}, {"marks": MARK}),
        ({}, {"metadata": MARK}),
        ({"fc.comfy_quant": NOTE}, {}),
        ({"other.comfy_quant": NOTE}, {}),
    ],
)
def test_comfyui(tmp_path, more, options):
    write_shards(tmp_path, layer(1) | more, **options)
    with pytest.raises(ValueError, match=r"fc\.weight is of a flavour .* ComfyUI"):
        nvfp4.Checkpoint(tmp_path).layer("fc")


@pytest.mark.parametrize(
    "key, ours, other",
    [
        ("swap_weight_nibbles", False, True),
        ("checkpoint_weight_scale_layout", "linear", "swizzled"),
    ],
)
def test_settings_for_the_order_of_bytes(tmp_path, key, ours, other):
    def open_with(value):
        settings = {"quant_algo": "W4A16_NVFP4", key: value}
        config = json.dumps({"quantization_config": settings})
        (tmp_path / "config.json").write_text(config)
        return nvfp4.Checkpoint(tmp_path)

    save_file(layer(1), tmp_path / "model.safetensors")
    assert numbers(open_with(ours)) == {1}
    with pytest.raises(ValueError, match=f"config.json has {key} = {other!r}"):
        open_with(other).layer("fc")
