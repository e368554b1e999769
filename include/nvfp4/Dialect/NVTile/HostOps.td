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

def NVTile_ScratchOp : NVTile_Op<"scratch", [AttrSizedOperandSegments]> {
  let summary = "Takes temporary buffers from a workspace";
  let description = [{
    The buffers are dense device memory that holds anything at first. They come
    from `workspace`, or without one, from that of the surrounding call.
    `sizes` lists their dynamic sizes in turn. Buffers that are `on_demand` are
    empty in many calls, so a function may have them even if its workspace
    cannot be measured.

    A buffer that is `borrowed` lasts only until the next matmul on the call's
    stream. If the call's workspace has no room for it, its dynamic sizes are 0.

    ```mlir
    %a, %b = nvtile.scratch(%m) : memref<?x512xf16>, memref<64xf32>
    ```
  }];
  let arguments = (ins Variadic<Index>:$sizes,
                       Optional<MemRefRankOf<[I8], [1]>>:$workspace,
                       UnitAttr:$on_demand, UnitAttr:$borrowed);
  let results = (outs Res<Variadic<AnyMemRef>, "", [MemAlloc]>:$buffers);
  let assemblyFormat = [{
    `(` $sizes `)` (`from` `(` $workspace^ `:` type($workspace) `)`)? attr-dict
    `:` type($buffers)
  }];
  let hasVerifier = 1;
}

#endif // NVFP4_DIALECT_NVTILE_HOSTOPS_TD
