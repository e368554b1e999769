"""CUDA tensors without a GPU, for when NVFP4_DRIVER names the simulator."""

import torch


def cuda_tensor(address, shape, dtype, strides=None):
    """PyTorch can describe this tensor, but cannot compute on it."""
    like = torch.empty(shape, dtype=dtype, device="meta")
    device = torch.device("cuda:0")
    storage = torch._C._construct_storage_from_data_pointer(address, device, 2**40)
    layout = {"size": shape, "stride": strides or like.stride(), "storage_offset": 0}
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(
        {"dtype": dtype, **layout}, storage
    )


class Bare:
    """Offers a CUDA tensor through DLPack, and nothing else."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **options):
        return torch.utils.dlpack.to_dlpack(self.tensor)

    def __dlpack_device__(self):
        return 2, 0
