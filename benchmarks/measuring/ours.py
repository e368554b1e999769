"""Calls the libraries that nvfp4-compile writes, on PyTorch's tensors."""

import copy
import ctypes
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from measuring.problem import Call, Operand, Problem, cold_copies

#: A function's tensors, each followed by its dynamic sizes.
Parameters = Sequence[Tensor | int]


class LaunchError(Exception):
    pass


class Launch(ctypes.Structure):
    """`nvfp4_launch`."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("stream", ctypes.c_void_p),
        ("workspace", ctypes.c_void_p),
        ("workspace_size", ctypes.c_size_t),
        ("driver", ctypes.c_char_p),
        ("message", ctypes.c_char * 512),
    )


def launch(
    function: Callable[..., int],
    operands: Parameters,
    workspace: Tensor | None = None,
) -> None:
    """Calls a function on the current stream."""
    settings = Launch(ctypes.sizeof(Launch), torch.cuda.current_stream().cuda_stream)
    if workspace is not None:
        settings.workspace = workspace.data_ptr()
        settings.workspace_size = workspace.nbytes
    words = [
        ctypes.c_int64(x) if isinstance(x, int) else ctypes.c_void_p(x.data_ptr())
        for x in operands
    ]
    if function(ctypes.byref(settings), *words):
        raise LaunchError(settings.message.decode())


class Arguments:
    """A problem's operands as workloads.py orders them, for each copy of weights."""

    def __init__(self, problem: Problem, lhs: str) -> None:
        self.function = problem.benchmark.kind
        if lhs == "nvfp4":
            left = [torch.split(tensor, problem.rows) for tensor in problem.lhs]
            inputs = [Operand(*pair).blocked() for pair in zip(*left, strict=True)]
        else:
            inputs = [[x] for x in torch.split(problem.activations, problem.rows)]
        right = [
            torch.split(tensor.flatten(0, 1), problem.n) for tensor in problem.weights
        ]
        originals = [
            tensor
            for pair in zip(*right, strict=True)
            for tensor in Operand(*pair).blocked()
        ]
        self.output = problem.new_output(problem.n)
        per_group = len(originals) // len(problem.rows)
        self.copies: Sequence[Parameters] = [
            [
                tensor
                for group, output in enumerate(torch.split(self.output, problem.rows))
                for tensor in (
                    *inputs[group],
                    *weights[group * per_group : (group + 1) * per_group],
                    output,
                )
            ]
            for weights in cold_copies(originals)
        ]

    def with_dynamic_rows(self) -> Self:
        """For a dense or gated matmul with an NVFP4 lhs, and an M of `?`."""
        rows = len(self.output)
        result = copy.copy(self)
        result.copies = [
            [values, rows, scales, -(-rows // 128), *others, rows]
            for values, scales, *others in self.copies
        ]
        return result


class Kernel:
    def __init__(self, path: Path, arguments: Arguments) -> None:
        library = ctypes.CDLL(str(path))
        self.arguments = arguments
        self.function = library[arguments.function]
        workspace_size = library[f"{arguments.function}_workspace_size"]
        workspace_size.restype = ctypes.c_size_t
        sizes = [ctypes.c_int64(x) for x in arguments.copies[0] if isinstance(x, int)]
        # Neither may hold what an earlier kernel left.
        arguments.output.fill_(torch.nan)
        self.workspace = arguments.output.new_full(
            (workspace_size(*sizes),), 0xFF, dtype=torch.uint8
        )

    def launch(self, operands: Parameters) -> list[Tensor]:
        launch(self.function, operands, self.workspace)
        return [self.arguments.output]

    def calls(self) -> list[Call]:
        return [functools.partial(self.launch, c) for c in self.arguments.copies]
