// RUN: nvfp4-opt %s --canonicalize | FileCheck %s

!values = tensor<8x32xi8>
!scales = tensor<1x1x32x4x4xf8E4M3FN>

// CHECK-LABEL: @fill_is_overwritten
// CHECK-SAME:  %[[OUT:[a-z0-9]+]]: tensor<8x8xf32>
// CHECK-NEXT:  nvfp4.matmul {{.*}} outs(%[[OUT]] :
func.func @fill_is_overwritten(%a: !values, %s: !scales, %out: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %one = arith.constant 1.0 : f32
  %ones = linalg.fill ins(%one : f32) outs(%out : tensor<8x8xf32>) -> tensor<8x8xf32>
  %c = nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%ones : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %c : tensor<8x8xf32>
}

// CHECK-LABEL: @only_the_size_is_used
// CHECK-SAME:  %[[OUT:[a-z0-9]+]]: tensor<?x8xf32>
// CHECK-NOT:   nvfp4
// CHECK:       tensor.dim %[[OUT]]
func.func @only_the_size_is_used(%a: !values, %s: !scales, %out: tensor<?x8xf32>) -> index {
  %c0 = arith.constant 0 : index
  %c = nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%out : tensor<?x8xf32>) -> tensor<?x8xf32>
  %rows = tensor.dim %c, %c0 : tensor<?x8xf32>
  return %rows : index
}

// CHECK-LABEL: @no_output
// CHECK-NEXT:  return
func.func @no_output(%v: memref<0x8xi8>, %out: memref<0x16xf4E2M1FN>) {
  nvfp4.unpack ins(%v : memref<0x8xi8>) outs(%out : memref<0x16xf4E2M1FN>)
  return
}

// CHECK-LABEL: @casts
// CHECK-NEXT:  nvfp4.unpack ins(%{{.*}} : memref<8xi8>)
// CHECK-NEXT:  nvfp4.unpack ins(%{{.*}} : tensor<8xi8>)
func.func @casts(%m: memref<8xi8>, %mo: memref<?xf4E2M1FN>,
                 %t: tensor<8xi8>, %to: tensor<?xf4E2M1FN>) -> tensor<?xf4E2M1FN> {
  %dm = memref.cast %m : memref<8xi8> to memref<?xi8>
  %dt = tensor.cast %t : tensor<8xi8> to tensor<?xi8>
  nvfp4.unpack ins(%dm : memref<?xi8>) outs(%mo : memref<?xf4E2M1FN>)
  %u = nvfp4.unpack ins(%dt : tensor<?xi8>) outs(%to : tensor<?xf4E2M1FN>) -> tensor<?xf4E2M1FN>
  return %u : tensor<?xf4E2M1FN>
}

// CHECK-LABEL: @pack_of_unpack
// CHECK-NEXT:  %[[FLAT:.*]] = tensor.collapse_shape %arg0 {{\[}}[0], [1, 2]] : tensor<5x4x8xi8>
// CHECK-NEXT:  return %[[FLAT]]
func.func @pack_of_unpack(%p: tensor<5x4x8xi8>) -> tensor<5x32xi8> {
  %e = tensor.empty() : tensor<5x4x16xf4E2M1FN>
  %v = nvfp4.unpack ins(%p : tensor<5x4x8xi8>) outs(%e : tensor<5x4x16xf4E2M1FN>) -> tensor<5x4x16xf4E2M1FN>
  %flat = tensor.collapse_shape %v [[0], [1, 2]] : tensor<5x4x16xf4E2M1FN> into tensor<5x64xf4E2M1FN>
  %f = tensor.empty() : tensor<5x32xi8>
  %q = nvfp4.pack ins(%flat : tensor<5x64xf4E2M1FN>) outs(%f : tensor<5x32xi8>) -> tensor<5x32xi8>
  return %q : tensor<5x32xi8>
}

// CHECK-LABEL: @unpack_of_pack
// CHECK-NEXT:  return %arg0
func.func @unpack_of_pack(%v: tensor<4xf4E2M1FN>, %e: tensor<2xi8>) -> tensor<4xf4E2M1FN> {
  %p = nvfp4.pack ins(%v : tensor<4xf4E2M1FN>) outs(%e : tensor<2xi8>) -> tensor<2xi8>
  %u = nvfp4.unpack ins(%p : tensor<2xi8>) outs(%v : tensor<4xf4E2M1FN>) -> tensor<4xf4E2M1FN>
  return %u : tensor<4xf4E2M1FN>
}

// The bytes are 0x72 and 0x19, and then 0xAA.
// CHECK-LABEL: @pack_constants
// CHECK-DAG:   %[[DENSE:.*]] = arith.constant dense<[114, 25]> : tensor<2xi8>
// CHECK-DAG:   %[[SPLAT:.*]] = arith.constant dense<-86> : tensor<2xi8>
// CHECK-NEXT:  return %[[DENSE]], %[[SPLAT]], %[[DENSE]]
func.func @pack_constants(%e: tensor<2xi8>) -> (tensor<2xi8>, tensor<2xi8>, tensor<2xi8>) {
  %dense = arith.constant dense<[1.0, 6.0, -0.5, 0.5]> : tensor<4xf4E2M1FN>
  %splat = arith.constant dense<-1.0> : tensor<4xf4E2M1FN>
  %blob = arith.constant dense_resource<weights> : tensor<4xf4E2M1FN>
  %p = nvfp4.pack ins(%dense : tensor<4xf4E2M1FN>) outs(%e : tensor<2xi8>) -> tensor<2xi8>
  %q = nvfp4.pack ins(%splat : tensor<4xf4E2M1FN>) outs(%e : tensor<2xi8>) -> tensor<2xi8>
  %r = nvfp4.pack ins(%blob : tensor<4xf4E2M1FN>) outs(%e : tensor<2xi8>) -> tensor<2xi8>
  return %p, %q, %r : tensor<2xi8>, tensor<2xi8>, tensor<2xi8>
}

// Row 1 starts 16 bytes after row 0.
// CHECK-LABEL: @block_constant
// CHECK-NEXT:  arith.constant dense<"0x38400000000000000000000000000000444800{{0*}}">
func.func @block_constant(%e: !scales) -> !scales {
  %s = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf8E4M3FN>
  %b = nvfp4.block_scales ins(%s : tensor<2x2xf8E4M3FN>) outs(%e : !scales) -> !scales
  return %b : !scales
}

{-# dialect_resources: { builtin: { weights: "0x0100000002070901" } } #-}
