//===- HostOps.td - Around a launch, on the host -----------*- tablegen -*-===//

#ifndef NVFP4_DIALECT_NVTILE_HOSTOPS_TD
#define NVFP4_DIALECT_NVTILE_HOSTOPS_TD

include "nvfp4/Dialect/NVTile/NVTileBase.td"

def NVTile_ExtentAttr : NVTile_Attr<"Extent", "extent"> {
  let summary = "A size that several dimensions depend on";
  let parameters = (ins StringRefParameter<>:$name, "int64_t":$multiple);
  let assemblyFormat = "`<` $name `,` struct($multiple) `>`";
}

def NVTile_OperandRuleAttr : NVTile_Attr<"OperandRule", "operand_rule"> {
  let summary = "What an op demands of one operand";
  let description = [{
    `shape` gives the operand's sizes from the op's extents. Each result is a
    constant, an extent, or an extent divided by a constant: with `floordiv`
    if that leaves no remainder, and otherwise with `ceildiv`.

    The last `contiguous` dimensions must be contiguous. The address and the
    other strides must be multiples of `alignment` bytes. If the operand is
    `written`, no two of its elements may overlap.
  }];
  let parameters = (ins StringRefParameter<>:$name,
                        "::mlir::AffineMapAttr":$shape,
                        "int64_t":$alignment, "int64_t":$contiguous,
                        DefaultValuedParameter<"bool", "false">:$written);
  let assemblyFormat =
      "`<` $name `,` $shape `,` struct($alignment, $contiguous, $written) `>`";
}

def NVTile_CheckOp : NVTile_Op<"check"> {
  let summary = "Checks sizes, strides and addresses before a launch";
  let description = [{
    `buffers` lists the operands of each problem in turn, one for each of the
    `rules`. If one breaks its rule, the surrounding call fails with a message
    that names `subject` and the operand, and launches nothing more.

    ```mlir
    nvtile.check "nvfp4.matmul" (%a, %sa, %b, %sb, %c)
        extents [#m, #n, #k] rules [#a, #sa, #b, #sb, #c] : memref<...>, ...
    ```
  }];
  let arguments = (ins StrAttr:$subject, Variadic<AnyStridedMemRef>:$buffers,
      TypedArrayAttrBase<NVTile_ExtentAttr, "extents">:$extents,
      TypedArrayAttrBase<NVTile_OperandRuleAttr, "rules">:$rules,
      UnitAttr:$grouped);
  let assemblyFormat = [{
    $subject ` ` `(` $buffers `)` `extents` $extents `rules` $rules attr-dict
    `:` type($buffers)
  }];
  let hasVerifier = 1;
}

def NVTile_CheckApartOp : NVTile_Op<"check_apart"> {
  let summary = "Checks that buffers of different ops do not overlap";
  let description = [{
    The first of the `buffers` are written, and have an entry in `ends`. Buffer
    `i` must not overlap those from `i + 1` up to `ends[i]`, and none may overlap
    the call's workspace. A failure is like that of an `nvtile.check`.

    ```mlir
    nvtile.check_apart "f" (%y, %x) names ["result 0", "argument 0"] ends [2]
        : memref<8xf32>, memref<8xf32>
    ```
  }];
  let arguments = (ins StrAttr:$subject, Variadic<AnyStridedMemRef>:$buffers,
                       StrArrayAttr:$names, DenseI64ArrayAttr:$ends);
  let assemblyFormat = [{
    $subject ` ` `(` $buffers `)` `names` $names `ends` $ends attr-dict
    `:` type($buffers)
  }];
  let hasVerifier = 1;
}

def NVTile_ScratchOp : NVTile_Op<"scratch", [AttrSizedOperandSegments]> {
  let summary = "Takes temporary buffers from a workspace";
  let description = [{
    The buffers are dense device memory that holds anything at first. They come
    from `workspace`, or without one, from that of the surrounding call.
    `sizes` lists their dynamic sizes in turn. Buffers that are `on_demand` are
    empty in many calls, so a function may have them even if its workspace
    cannot be measured.

    Buffers that are `overlaid` start at one address, so only one of them can be
    in use at a time.

    ```mlir
    %a, %b = nvtile.scratch(%m) : memref<?x512xf16>, memref<64xf32>
    ```
  }];
  let arguments = (ins Variadic<Index>:$sizes,
                       Optional<MemRefRankOf<[I8], [1]>>:$workspace,
                       UnitAttr:$on_demand, UnitAttr:$overlaid);
  let results = (outs Res<Variadic<AnyMemRef>, "", [MemAlloc]>:$buffers);
  let assemblyFormat = [{
    `(` $sizes `)` (`from` `(` $workspace^ `:` type($workspace) `)`)? attr-dict
    `:` type($buffers)
  }];
  let hasVerifier = 1;
}

def NVTile_ReleaseScratchOp : NVTile_Op<"release_scratch"> {
  let summary = "Gives temporary buffers back to the call's workspace";
  let description = [{
    Frees all results of the `nvtile.scratch` that gave `buffer`, for later
    launches on the same stream. Theirs is `stream`, or else the call's. The
    workspace is a stack, so buffers that were taken later must be released
    first, if they are released at all.

    ```mlir
    nvtile.release_scratch %a stream(%s) : memref<?x512xf16>
    ```
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemFree]>:$buffer,
                       Optional<I64>:$stream);
  let assemblyFormat =
      "$buffer (`stream` `(` $stream^ `)`)? attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

#endif // NVFP4_DIALECT_NVTILE_HOSTOPS_TD
