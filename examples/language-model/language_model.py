"""Runs a language model in NVFP4, and compares it with the original.

It needs: pip install 'nvfp4[torch]' compressed-tensors transformers
Without a GPU it uses the simulator, which suits only tiny models.
"""

import argparse
import copy
import sys
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import evaluation
import nvfp4.nn
import torch
import writer
from torch import Tensor
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer

ROW = "{:<32}{:>8}{:>12}{:>12}{:>12}{:>14}"
PROMPT_TOKENS = 32


def parse_arguments(words: list[str]) -> argparse.Namespace:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise argparse.ArgumentTypeError(f"expected 1 or more, but got {text}")
        return int(text)

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="the original: its name on the hub, or a folder")
    parser.add_argument(
        "checkpoint",
        type=Path,
        help="the folder of its NVFP4 checkpoint, which is written if it is missing",
    )
    parser.add_argument(
        "--text", type=Path, help="a UTF-8 file (default: Python's own help topics)"
    )
    for flag, default, meaning in (
        ("--window", 1024, "tokens that are read at once"),
        ("--calibration-windows", 8, "windows at the start, kept for calibration"),
        ("--windows", 64, "the most windows after those to score"),
        ("--new-tokens", 128, "tokens to decode"),
        ("--repeats", 3, "timings to take the median of, but for eager decoding"),
    ):
        text = f"{meaning} (default: {default})"
        parser.add_argument(flag, type=positive, default=default, help=text)
    arguments = parser.parse_args(words)
    if arguments.window < 2:
        parser.error("a window needs 2 tokens or more")
    return arguments


def read_windows(arguments: argparse.Namespace, tokenizer: Any) -> Tensor:
    if arguments.text is None:
        text = "\n".join(topics[name] for name in sorted(topics))
    else:
        try:
            text = arguments.text.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise ValueError(f"{arguments.text} is not UTF-8: {error}") from None
    tokens = tokenizer(text, verbose=False).input_ids
    size, kept = arguments.window, arguments.calibration_windows
    count = min(len(tokens) // size, kept + arguments.windows)
    if count <= kept:
        raise ValueError(
            f"the text has {len(tokens)} tokens, but {kept + 1} windows of {size} "
            "are needed; see --window and --calibration-windows"
        )
    return torch.tensor(tokens[: count * size]).view(count, size)


def variants(original: Any, folder: Path) -> Iterator[tuple[str, Any]]:
    yield "Original, bf16", original
    choices = {"NVFP4 weights and inputs": True}
    if original.device.type == "cuda" and torch.cuda.get_device_capability() == (9, 0):
        choices = {"NVFP4 weights, bf16 inputs": False, **choices}
    for label, quantize_input in choices.items():
        model = copy.deepcopy(original)
        nvfp4.nn.swap(
            model,
            folder,
            quantize_input=quantize_input,
            progress=lambda layers: tqdm(layers, "Loading layers", leave=False),
        )
        yield label, model


def compare(arguments: argparse.Namespace) -> None:
    has_gpu = torch.cuda.is_available()
    device = torch.device("cuda" if has_gpu else "cpu")
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    windows = read_windows(arguments, tokenizer).to(device)
    original = AutoModelForCausalLM.from_pretrained(
        arguments.model, dtype=torch.bfloat16, attn_implementation="sdpa"
    ).to(device)
    kept, repeats = arguments.calibration_windows, arguments.repeats
    if not arguments.checkpoint.exists():
        writer.write_checkpoint(original, windows[:kept], arguments.checkpoint)
    windows = windows[kept:]

    rows, samples = [], []
    for label, model in variants(original, arguments.checkpoint):
        print(f"{label} (a first run compiles kernels)", file=sys.stderr)
        weights = {x.data_ptr(): x.nbytes for x in model.state_dict().values()}
        prompt = windows[0, :PROMPT_TOKENS]
        decoder = evaluation.Decoder(model, prompt, arguments.new_tokens)
        figures = (
            f"{sum(weights.values()) / 1e6:.1f}",
            f"{evaluation.perplexity(model, windows):.3f}",
            f"{evaluation.prefill_rate(model, windows[0], repeats):,.0f}",
            f"{decoder.rate(1, use_graph=False):,.1f}",
            f"{decoder.rate(repeats, use_graph=True):,.1f}" if has_gpu else "-",
        )
        rows.append(ROW.format(label, *figures))
        sample = tokenizer.decode(decoder.tokens[len(prompt) :][:24])
        samples.append(f"{label} goes on: {sample!a}")

    place = torch.cuda.get_device_name() if has_gpu else "the CPU and the simulator"
    source = arguments.text or f"the help topics of Python {sys.version.split()[0]}"
    print(f"{arguments.model} on {place}")
    print(f"{len(windows)} windows of {arguments.window} tokens from {source}")
    print("Rates are in tokens a second.\n")
    print(ROW.format("", "MB", "Perplexity", "Prefill", "Decode", "With a graph"))
    print(*rows, "", *samples, sep="\n")


def main(words: list[str]) -> None:
    try:
        with torch.no_grad():
            compare(parse_arguments(words))
    except (OSError, ValueError) as failure:
        sys.exit(f"error: {failure}")


if __name__ == "__main__":
    main(sys.argv[1:])
