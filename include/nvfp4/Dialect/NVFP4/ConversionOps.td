//===- ConversionOps.td - Changes of format ----------------*- tablegen -*-===//

#ifndef NVFP4_DIALECT_NVFP4_CONVERSIONOPS_TD
#define NVFP4_DIALECT_NVFP4_CONVERSIONOPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nvfp4/Dialect/NVFP4/NVFP4Base.td"

def NVFP4_ConversionOpInterface : OpInterface<"ConversionOpInterface"> {
  let cppNamespace = "::mlir::nvfp4";
  let description = [{
    An op that computes each element of its output from a few input elements.
    Its kernel and its decomposition are both built from `buildElement`.
  }];
  let methods = [
    InterfaceMethod<"Returns how the operands' sizes are related.",
      "::mlir::nvfp4::ConversionShapes", "getShapes">,
    InterfaceMethod<"Computes the output's element at `indices`.",
      "::mlir::Value", "buildElement",
      (ins "::mlir::ImplicitLocOpBuilder &":$builder,
           "::mlir::ValueRange":$indices,
           "::mlir::nvfp4::ElementReader &":$reader)>,
    InterfaceMethod<"Returns the output.", "::mlir::Value", "getOut">,
    InterfaceMethod<"Returns the stream to launch on, or null.",
      "::mlir::Value", "getStream">,
  ];
}

class NVFP4_ShapedOf<list<Type> elements>
    : AnyTypeOf<[Non0RankedMemRefOf<elements>, Non0RankedTensorOf<elements>]>;

class NVFP4_ConversionOp<string mnemonic, dag inputs, list<Type> outElements,
                         string inputFormat = "$source `:` type($source)">
    : Op<NVFP4_Dialect, mnemonic, [
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DeclareOpInterfaceMethods<NVFP4_ConversionOpInterface,
                                  ["getShapes", "buildElement"]>,
        DestinationStyleOpInterface]> {
  let arguments = !con(inputs, (ins NVFP4_ShapedOf<outElements>:$out,
    Arg<Optional<I64>, "the `CUstream` to launch on">:$stream));
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat = "`ins` `(` " # inputFormat # [{ `)`
    `outs` `(` $out `:` type($out) `)` (`stream` `(` $stream^ `)`)?
    attr-dict (`->` type($result)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getOutMutable(); }
  }];
}

def NVFP4_PackOp : NVFP4_ConversionOp<"pack",
    (ins NVFP4_ShapedOf<[F4E2M1FN]>:$source), [I8]> {
  let summary = "Packs 4-bit values, two to a byte";
  let description = [{
    ```
    out[..., j] = bits of source[..., 2j] + 16 * bits of source[..., 2j + 1]
    ```

    The last size of `source` must be even. As everywhere in MLIR, a memref of
    `f4E2M1FN` holds each element in the low nibble of a byte of its own.

    ```mlir
    %p = nvfp4.pack ins(%v : tensor<5x64xf4E2M1FN>)
        outs(%e : tensor<5x32xi8>) -> tensor<5x32xi8>
    ```
  }];
}

def NVFP4_UnpackOp : NVFP4_ConversionOp<"unpack",
    (ins NVFP4_ShapedOf<[I8]>:$source), [F4E2M1FN]> {
  let summary = "The inverse of `nvfp4.pack`";
  let description = [{
    This is how packed data enters a program that computes on `f4E2M1FN`. On
    tensors it cancels against `nvfp4.pack`, and then costs nothing.

    ```mlir
    %v = nvfp4.unpack ins(%p : tensor<5x32xi8>)
        outs(%e : tensor<5x64xf4E2M1FN>) -> tensor<5x64xf4E2M1FN>
    ```
  }];
}

def NVFP4_BlockScalesOp : NVFP4_ConversionOp<"block_scales",
    (ins NVFP4_ShapedOf<[F8E4M3FN]>:$source), [F8E4M3FN]> {
  let summary = "Turns row-major scales into blocked ones";
  let description = [{
    ```
    out[..., r / 128, c / 4, r % 32, r % 128 / 32, c % 4] = source[..., r, c]
    ```

    The rest of `out`, which is padding, is set to zero. Both operands may have
    leading batch dimensions.

    ```mlir
    nvfp4.block_scales ins(%s : memref<200x6xf8E4M3FN>)
        outs(%b : memref<2x2x32x4x4xf8E4M3FN>)
    ```
  }];
}

def NVFP4_DequantizeOp : NVFP4_ConversionOp<"dequantize",
    (ins NVFP4_ShapedOf<[I8]>:$values, NVFP4_ShapedOf<[F8E4M3FN]>:$scales),
    [F16, BF16, F32], "$values `,` $scales `:` type($values) `,` type($scales)"> {
  let summary = "Expands an NVFP4 matrix to ordinary floats";
  let description = [{
    ```
    out[..., r, k] = value (r, k) * scale (r, k / 16)
    ```

    The product is exact in every output type. `K` is a multiple of 16. The
    scales are blocked or row-major, `R x K/16`, as their rank says. All
    operands may have leading batch dimensions.

    ```mlir
    nvfp4.dequantize ins(%v, %s : memref<?x48xi8>, memref<?x6xf8E4M3FN>)
        outs(%x : memref<?x96xbf16>)
    ```
  }];
}

#endif // NVFP4_DIALECT_NVFP4_CONVERSIONOPS_TD
