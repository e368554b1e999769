//===- NVFP4Ops.td - The matmul ops ------------------------*- tablegen -*-===//

#ifndef NVFP4_DIALECT_NVFP4_NVFP4OPS_TD
#define NVFP4_DIALECT_NVFP4_NVFP4OPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nvfp4/Dialect/NVFP4/NVFP4Base.td"
include "nvfp4/Dialect/NVFP4/NVFP4Interfaces.td"

// The verifier checks element types and shapes, so that it can name operands.
def NVFP4_Operand : AnyTypeOf<[AnyMemRef, AnyRankedTensor]>;

class NVFP4_MatmulLikeOp<string mnemonic, dag data, string dataFormat>
    : Op<NVFP4_Dialect, mnemonic, [
        AttrSizedOperandSegments,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DestinationStyleOpInterface,
        NVFP4_MatmulOpInterface]> {
  let arguments = !con(data, (ins
    Arg<Optional<I64>, "the `CUstream` to launch on">:$stream,
    Arg<Optional<MemRefRankOf<[I8], [1]>>, "scratch device memory">:$workspace,
    OptionalAttr<NVFP4_ScheduleAttr>:$schedule));
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = dataFormat # [{
    (`stream` `(` $stream^ `)`)?
    (`workspace` `(` $workspace^ `:` type($workspace) `)`)?
    attr-dict (`->` type($results)^)?
  }];
  code commonDeclarations = [{
    ::llvm::SmallVector<Problem, 1> getProblems();
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutMutable(); }
  }];
  let extraClassDeclaration = commonDeclarations;
}

def NVFP4_MatmulOp : NVFP4_MatmulLikeOp<"matmul",
    (ins NVFP4_Operand:$lhs, Optional<NVFP4_Operand>:$lhs_scales,
         NVFP4_Operand:$rhs, NVFP4_Operand:$rhs_scales,
         NVFP4_Operand:$out), [{
    `lhs` `(` $lhs (`,` $lhs_scales^)? `:` type($lhs)
              (`,` type($lhs_scales)^)? `)`
    `rhs` `(` $rhs `,` $rhs_scales `:` type($rhs) `,` type($rhs_scales) `)`
    `outs` `(` $out `:` type($out) `)`
  }]> {
  let summary = "Product of an NVFP4 matrix and the transpose of another";
  let description = [{
    ```
    out[m, n] = sum over k of lhs[m, k] * rhs[n, k]
    ```

    All operands may have a leading batch dimension, of one size.

    ```mlir
    nvfp4.matmul
        lhs(%a, %sa : memref<?x128xi8>, memref<?x4x32x4x4xf8E4M3FN>)
        rhs(%b, %sb : memref<512x128xi8>, memref<4x4x32x4x4xf8E4M3FN>)
        outs(%c : memref<?x512xf16>)
    ```

    On a target that decodes NVFP4 to 16 bits (`sm_90a`), `lhs` may instead be
    one `M x K` matrix of `f16` or `bf16`, with no scales. It is not rounded,
    and its type need not be the output's.

    ```mlir
    nvfp4.matmul
        lhs(%h : memref<?x256xbf16>)
        rhs(%b, %sb : memref<512x128xi8>, memref<4x4x32x4x4xf8E4M3FN>)
        outs(%c : memref<?x512xf16>)
    ```
  }];
}

def NVFP4_GatedMatmulOp : NVFP4_MatmulLikeOp<"gated_matmul",
    (ins NVFP4_Operand:$lhs, Optional<NVFP4_Operand>:$lhs_scales,
         NVFP4_Operand:$gate, NVFP4_Operand:$gate_scales,
         NVFP4_Operand:$up, NVFP4_Operand:$up_scales,
         NVFP4_Operand:$out), [{
    `lhs` `(` $lhs (`,` $lhs_scales^)? `:` type($lhs)
              (`,` type($lhs_scales)^)? `)`
    `gate` `(` $gate `,` $gate_scales `:` type($gate) `,` type($gate_scales) `)`
    `up` `(` $up `,` $up_scales `:` type($up) `,` type($up_scales) `)`
    `outs` `(` $out `:` type($out) `)`
  }]> {
  let summary = "Two NVFP4 products that share a left operand, joined by SiLU";
  let description = [{
    ```
    g = sum over k of lhs[m, k] * gate[n, k]
    u = sum over k of lhs[m, k] * up[n, k]
    out[m, n] = g / (1 + exp(-g)) * u
    ```

    `lhs` is loaded once, and nothing is rounded below `f32` before the result.
    All operands may have a leading batch dimension, of one size. `lhs` may be
    a 16-bit matrix, as in `nvfp4.matmul`.

    ```mlir
    nvfp4.gated_matmul
        lhs(%a, %sa : memref<?x128xi8>, memref<?x4x32x4x4xf8E4M3FN>)
        gate(%b, %sb : memref<512x128xi8>, memref<4x4x32x4x4xf8E4M3FN>)
        up(%u, %su : memref<512x128xi8>, memref<4x4x32x4x4xf8E4M3FN>)
        outs(%c : memref<?x512xf16>)
    ```
  }];
  let extraClassDeclaration = commonDeclarations # [{
    int64_t getNumProducts() { return 2; }
  }];
}

def NVFP4_GroupedMatmulOp : NVFP4_MatmulLikeOp<"grouped_matmul",
    (ins Variadic<NVFP4_Operand>:$lhs, Variadic<NVFP4_Operand>:$rhs,
         Variadic<NVFP4_Operand>:$out), [{
    `lhs` `(` ($lhs^ `:` type($lhs))? `)`
    `rhs` `(` ($rhs^ `:` type($rhs))? `)`
    `outs` `(` ($out^ `:` type($out))? `)`
  }]> {
  let summary = "Independent NVFP4 products that share one kernel";
  let description = [{
    ```
    out_g[m, n] = sum over k of lhs_g[m, k] * rhs_g[n, k]
    ```

    `lhs` and `rhs` list the values and then the scales of each group in turn.
    There may be any number of groups, each with its own M, N and K, and none
    with a batch dimension. The outputs have one element type. `lhs` may instead
    list one 16-bit matrix for each group, as in `nvfp4.matmul`, all of one
    element type.

    ```mlir
    nvfp4.grouped_matmul
        lhs(%a, %sa, %x, %sx : memref<?x128xi8>, memref<?x4x32x4x4xf8E4M3FN>,
                               memref<7x48xi8>, memref<1x2x32x4x4xf8E4M3FN>)
        rhs(%b, %sb, %y, %sy : memref<512x128xi8>, memref<4x4x32x4x4xf8E4M3FN>,
                               memref<9x48xi8>, memref<1x2x32x4x4xf8E4M3FN>)
        outs(%c, %z : memref<?x512xf16>, memref<7x9xf16>)
    ```
  }];
  let hasVerifier = 1;
}

#endif // NVFP4_DIALECT_NVFP4_NVFP4OPS_TD
