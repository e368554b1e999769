//===- WgmmaOps.td - Operations for Hopper -----------------*- tablegen -*-===//
//
// Hopper's tensor core has no 4-bit inputs and no scales. Threads decode the M
// side into registers, and the accumulators stay in registers too.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_DIALECT_NVTILE_WGMMAOPS_TD
#define NVFP4_DIALECT_NVTILE_WGMMAOPS_TD

include "nvfp4/Dialect/NVTile/NVTileBase.td"

def NVTile_Halves : FixedVectorOfRankAndType<[1], [F16, BF16]>;

def NVTile_UnpackValuesOp : NVTile_Op<"unpack_values", [Pure]> {
  let summary = "Widens the eight e2m1 values of a word, leaving out a factor";
  let description = [{
    The result holds values 0, 4, 1, 5, 2, 6, 3 and 7. Their bits are moved and
    not converted, so each is too small by two to the power of the result
    type's exponent bias less one.
  }];
  let arguments = (ins I32:$word);
  let results = (outs NVTile_Halves:$result);
  let assemblyFormat = "$word attr-dict `:` type($result)";
}

def NVTile_UnpackScalesOp : NVTile_Op<"unpack_scales", [Pure]> {
  let summary = "Converts two e4m3 scales, the low byte first";
  let arguments = (ins I16:$bytes);
  let results = (outs NVTile_Halves:$result);
  let assemblyFormat = "$bytes attr-dict `:` type($result)";
}

def NVTile_StoreMatricesOp : NVTile_Op<"store_matrices"> {
  let summary = "Writes four 8 x 8 matrices of a warp to shared memory";
  let description = [{
    Four neighbouring threads hold a row of each, as pairs of `value`. Thread
    `8 * i + j` gives the address of row `j` of matrix `i`.
  }];
  let arguments = (ins NVTile_Halves:$value, I32:$address);
  let assemblyFormat = "$value `to` $address attr-dict `:` type($value)";
}

def NVTile_WgmmaOp : NVTile_Op<"wgmma", [AllTypesMatch<["acc", "result"]>]> {
  let summary = "Starts one MMA of 64 rows, shared by four warps";
  let description = [{
    `acc` and `lhs` are this thread's fragments, and `rhs` is a descriptor.
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1], [F32]>:$acc,
                       NVTile_Halves:$lhs, I64:$rhs);
  let results = (outs AnyVectorOfNonZeroRank:$result);
  let assemblyFormat =
      "$acc `,` $lhs `,` $rhs attr-dict `:` type($acc) `,` type($lhs)";
}

def NVTile_WgmmaCommitOp : NVTile_Op<"wgmma.commit"> {
  let summary = "Ends a batch of MMAs, and waits until `pending` are left";
  let arguments = (ins I64Attr:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def NVTile_PinOp : NVTile_Op<"pin", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Keeps arithmetic on registers from crossing a fence or a wait";
  let arguments = (ins FixedVectorOfRank<[1]>:$value);
  let results = (outs AnyVectorOfNonZeroRank:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def NVTile_SetRegistersOp : NVTile_Op<"set_registers"> {
  let summary = "Changes how many registers each thread of four warps owns";
  let arguments = (ins I32Attr:$count, UnitAttr:$grow);
  let assemblyFormat = "(`grow` $grow^)? $count attr-dict";
}

#endif // NVFP4_DIALECT_NVTILE_WGMMAOPS_TD
