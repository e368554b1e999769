// RUN: nvfp4-opt %s --resolve-ranked-shaped-type-result-dims | FileCheck %s --check-prefix=REIFY
// RUN: nvfp4-opt %s --inline | FileCheck %s --check-prefix=INLINE

!values = tensor<?x32xi8>
!scales = tensor<?x1x32x4x4xf8E4M3FN>

// REIFY-LABEL: @columns
// REIFY-SAME:  %[[SECOND:[a-z0-9]+]]: tensor<?x?xf16>)
// REIFY:       %[[SIZE:.*]] = tensor.dim %[[SECOND]], %c1
// REIFY-NEXT:  return %[[SIZE]]
func.func @columns(%a: !values, %s: !scales, %x: tensor<?x8xf16>, %y: tensor<?x?xf16>) -> index {
  %c1 = arith.constant 1 : index
  %c:2 = nvfp4.grouped_matmul lhs(%a, %s, %a, %s : !values, !scales, !values, !scales)
      rhs(%a, %s, %a, %s : !values, !scales, !values, !scales)
      outs(%x, %y : tensor<?x8xf16>, tensor<?x?xf16>) -> tensor<?x8xf16>, tensor<?x?xf16>
  %size = tensor.dim %c#1, %c1 : tensor<?x?xf16>
  return %size : index
}

func.func private @callee(%p: memref<8xi8>, %v: memref<16xf4E2M1FN>) {
  nvfp4.unpack ins(%p : memref<8xi8>) outs(%v : memref<16xf4E2M1FN>)
  return
}

// INLINE-LABEL: @caller
// INLINE-NEXT:  nvfp4.unpack
func.func @caller(%p: memref<8xi8>, %v: memref<16xf4E2M1FN>) {
  call @callee(%p, %v) : (memref<8xi8>, memref<16xf4E2M1FN>) -> ()
  return
}
