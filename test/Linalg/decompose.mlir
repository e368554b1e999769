// RUN: nvfp4-opt %s --nvfp4-decompose -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=nvfp4 --implicit-check-not='arith.extf {{.*}} : f{{4|8}}E' < %t.mlir
// RUN: %python %S/Inputs/check_decomposition.py %t.mlir

!v = tensor<?x?xi8>
!s = tensor<?x?x32x4x4xf8E4M3FN>

// CHECK-LABEL: @matmul
// CHECK:      %[[A:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<?x?xf32>)
// CHECK:      %[[B:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<?x?xf32>)
// CHECK:      %[[ZEROS:.*]] = linalg.fill
// CHECK-NEXT: %[[SUM:.*]] = linalg.contract {{.*}} ins(%[[A]], %[[B]] : {{.*}} outs(%[[ZEROS]] :
// CHECK-NEXT: linalg.generic {{.*}} ins(%[[SUM]] : {{.*}} outs(%arg4 :
// CHECK:      arith.truncf
func.func @matmul(%a: !v, %sa: !s, %b: !v, %sb: !s, %out: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %c = nvfp4.matmul lhs(%a, %sa : !v, !s) rhs(%b, %sb : !v, !s) outs(%out : tensor<?x?xf16>) -> tensor<?x?xf16>
  return %c : tensor<?x?xf16>
}

!bv = memref<2x?x48xi8>
!bs = memref<2x?x2x32x4x4xf8E4M3FN>

// CHECK-LABEL: @batched_gated
// CHECK-COUNT-5: memref.alloc
// CHECK:         math.exp
// CHECK-COUNT-5: memref.dealloc
func.func @batched_gated(%a: !bv, %sa: !bs, %g: !bv, %sg: !bs, %u: !bv, %su: !bs, %out: memref<2x?x?xf32>) {
  nvfp4.gated_matmul lhs(%a, %sa : !bv, !bs) gate(%g, %sg : !bv, !bs) up(%u, %su : !bv, !bs)
      outs(%out : memref<2x?x?xf32>)
  return
}

!c = tensor<?x?xf32>

// CHECK-LABEL: @wide_lhs
// CHECK: linalg.contract {{.*}} ins(%arg0, %{{.*}} : tensor<?x?xf16>, tensor<?x?xf32>)
func.func @wide_lhs(%a: tensor<?x?xf16>, %b: !v, %sb: !s, %out: !c) -> !c {
  %c = nvfp4.matmul lhs(%a : tensor<?x?xf16>) rhs(%b, %sb : !v, !s) outs(%out : !c) -> !c
  return %c : !c
}

// CHECK-LABEL: @grouped
// CHECK-COUNT-2: linalg.contract
func.func @grouped(%a: !v, %sa: !s, %b: !v, %sb: !s, %c: !c, %x: !v, %sx: !s, %y: !v, %sy: !s, %z: !c) -> (!c, !c) {
  %r:2 = nvfp4.grouped_matmul lhs(%a, %sa, %x, %sx : !v, !s, !v, !s) rhs(%b, %sb, %y, %sy : !v, !s, !v, !s)
      outs(%c, %z : !c, !c) -> !c, !c
  return %r#0, %r#1 : !c, !c
}

!g = memref<f32>

// CHECK-LABEL: @round_trip
// CHECK-COUNT-5: linalg.generic
func.func @round_trip(%x: memref<?x?xf32>, %g: !g, %d: !g, %values: memref<?x?xi8>, %scales: memref<?x?xf8E4M3FN>,
                      %blocked: memref<?x?x32x4x4xf8E4M3FN>, %y: memref<?x?xf32>) {
  nvfp4.quantize ins(%x : memref<?x?xf32>) outs(%values, %scales : memref<?x?xi8>, memref<?x?xf8E4M3FN>)
      multiplier(%g : !g) divisor(%d : !g)
  nvfp4.quantize ins(%x : memref<?x?xf32>) outs(%values, %blocked : memref<?x?xi8>, memref<?x?x32x4x4xf8E4M3FN>)
      multiplier(%g : !g) divisor(%d : !g)
  nvfp4.dequantize ins(%values, %blocked : memref<?x?xi8>, memref<?x?x32x4x4xf8E4M3FN>)
      multiplier(%g : !g) divisor(%d : !g) outs(%y : memref<?x?xf32>)
  return
}

// CHECK-LABEL: @conversions
// CHECK-COUNT-5: linalg.generic
func.func @conversions(%packed: memref<?x?xi8>, %scales: memref<?x?xf8E4M3FN>,
                       %unpacked: memref<?x?xf4E2M1FN>, %repacked: memref<?x?xi8>,
                       %blocked: memref<?x?x32x4x4xf8E4M3FN>, %wide: memref<?x?xf32>, %narrow: memref<?x?xf16>) {
  nvfp4.unpack ins(%packed : memref<?x?xi8>) outs(%unpacked : memref<?x?xf4E2M1FN>)
  nvfp4.pack ins(%unpacked : memref<?x?xf4E2M1FN>) outs(%repacked : memref<?x?xi8>)
  nvfp4.block_scales ins(%scales : memref<?x?xf8E4M3FN>) outs(%blocked : memref<?x?x32x4x4xf8E4M3FN>)
  nvfp4.dequantize ins(%packed, %scales : memref<?x?xi8>, memref<?x?xf8E4M3FN>) outs(%wide : memref<?x?xf32>)
  nvfp4.dequantize ins(%packed, %blocked : memref<?x?xi8>, memref<?x?x32x4x4xf8E4M3FN>) outs(%narrow : memref<?x?xf16>)
  return
}
