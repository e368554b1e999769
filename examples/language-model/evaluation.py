"""The perplexity and the speed of a causal language model."""

import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm
from transformers import StaticCache

Step = Callable[[], object]


def perplexity(model: Any, windows: Tensor) -> float:
    """Each row of tokens is predicted on its own."""
    losses = []
    for window in tqdm(windows, "Perplexity", leave=False):
        logits = model(window[None], use_cache=False).logits[0, :-1]
        losses.append(torch.nn.functional.cross_entropy(logits.float(), window[1:]))
    return math.exp(torch.stack(losses).mean())


def _captured(step: Step) -> Step:
    """The same work, as a CUDA graph. It must have run before."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def _seconds(step: Step, count: int, device: torch.device) -> float:
    wait = torch.get_device_module(device).synchronize
    wait()
    start = time.perf_counter()
    for _ in range(count):
        step()
    wait()
    return time.perf_counter() - start


def prefill_rate(model: Any, window: Tensor, repeats: int) -> float:
    """Tokens a second in reading one row of tokens; on a GPU, under a graph."""
    # Left to make its own mask, the model would do other work when it is captured.
    mask = window.new_ones(1, 1, len(window), len(window), dtype=torch.bool).tril()
    options = {"attention_mask": mask, "use_cache": False, "logits_to_keep": 1}
    step: Step = partial(model, window[None], **options)
    step()
    if window.is_cuda:
        step = _captured(step)
    times = [_seconds(step, 1, window.device) for _ in range(repeats)]
    return len(window) / statistics.median(times)


class Decoder:
    """Greedy decoding of one sequence, in steps that never wait for the GPU."""

    def __init__(self, model: Any, prompt: Tensor, count: int) -> None:
        self._model, self._prompt, self._count = model, prompt, count
        length = len(prompt) + count + 1
        self._cache = StaticCache(config=model.config, max_cache_len=length)
        self._slots = torch.arange(length, device=prompt.device)
        self._position = prompt.new_zeros(1)
        self.tokens = prompt.new_zeros(length)

    def _feed(self, positions: Tensor) -> None:
        logits = self._model(
            self.tokens[positions][None],
            position_ids=positions[None],
            attention_mask=(self._slots <= positions[:, None])[None, None],
            past_key_values=self._cache,
            logits_to_keep=1,
        ).logits
        self._position.copy_(positions[-1:] + 1)
        self.tokens.index_copy_(0, self._position, logits[0].argmax(-1))

    def _restart(self) -> None:
        self._cache.reset()
        self.tokens[: len(self._prompt)] = self._prompt
        self._feed(self._slots[: len(self._prompt)])

    def _step(self) -> None:
        self._feed(self._position)

    def rate(self, repeats: int, use_graph: bool) -> float:
        """Tokens a second, without the prompt. The text is left in `tokens`."""
        self._restart()
        self._step()
        step = _captured(self._step) if use_graph else self._step
        times = []
        for _ in tqdm(range(repeats), "Decoding", leave=False):
            self._restart()
            times.append(_seconds(step, self._count, self.tokens.device))
        return self._count / statistics.median(times)
