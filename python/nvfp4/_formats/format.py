"""The numbers that define a block-scaled format."""

from dataclasses import dataclass

from .._arrays import Shape


@dataclass(frozen=True)
class Format:
    #: The types of a value and of a scale, as NumPy names them.
    value: str
    scale: str
    #: That of a scale, as MLIR spells it.
    scale_element: str
    largest_value: float
    largest_scale: float
    #: How many values share a scale, and how many a byte.
    block: int
    packing: int
    #: Blocked scales come in atoms of this many rows, and scales in each row.
    atom_rows: int
    atom_columns: int

    def blocked_shape(self, shape: Shape) -> Shape:
        """That of the scales of a matrix. An atom interleaves its rows by 32."""
        rows, k = self.atom_rows, self.atom_columns * self.block
        down, across = (shape[-2] + rows - 1) // rows, (shape[-1] + k - 1) // k
        return (*shape[:-2], down, across, 32, rows // 32, self.atom_columns)


NVFP4 = Format("float4_e2m1fn", "float8_e4m3fn", "f8E4M3FN", 6, 448, 16, 2, 128, 4)
#: What callers' arrays of packed values, and of scales, may hold.
VALUE_DTYPES = "uint8", "int8", f"{NVFP4.value}_x{NVFP4.packing}"
SCALE_DTYPES = NVFP4.scale, "uint8"
