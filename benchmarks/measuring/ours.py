"""Calls the libraries that nvfp4-compile writes, on PyTorch's tensors."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from measuring.problem import Call, Operand, Problem, cold_copies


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
    operands: list[Tensor],
    workspace: Tensor | None = None,
) -> None:
    """Calls a function whose memrefs are all static, on the current stream."""
    settings = Launch(ctypes.sizeof(Launch), torch.cuda.current_stream().cuda_stream)
    if workspace is not None:
        settings.workspace = workspace.data_ptr()
        settings.workspace_size = workspace.nbytes
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in operands]
    if function(ctypes.byref(settings), *pointers):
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
        weights = [
            tensor
            for pair in zip(*right, strict=True)
            for tensor in Operand(*pair).blocked()
        ]
        self.output = problem.new_output(problem.n)
        per_group = len(weights) // len(problem.rows)
        self.copies = [
            [
                tensor
                for group, output in enumerate(torch.split(self.output, problem.rows))
                for tensor in (
                    *inputs[group],
                    *copy[group * per_group : (group + 1) * per_group],
                    output,
                )
            ]
            for copy in cold_copies(weights)
        ]


class Kernel:
    def __init__(self, path: Path, arguments: Arguments) -> None:
        library = ctypes.CDLL(str(path))
        self.arguments = arguments
        self.function = library[arguments.function]
        workspace_size = library[f"{arguments.function}_workspace_size"]
        workspace_size.restype = ctypes.c_size_t
        # Neither may hold what an earlier kernel left.
        arguments.output.fill_(torch.nan)
        self.workspace = arguments.output.new_full(
            (workspace_size(),), 0xFF, dtype=torch.uint8
        )

    def launch(self, operands: list[Tensor]) -> list[Tensor]:
        launch(self.function, operands, self.workspace)
        return [self.arguments.output]

    def calls(self) -> list[Call]:
        return [functools.partial(self.launch, copy) for copy in self.arguments.copies]
