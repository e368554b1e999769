// RUN: nvfp4-opt %s --split-input-file --nvfp4-pack-arguments --canonicalize --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func private @callee(%arg0: tensor<?x4x8xi8>, %arg1: tensor<3xf4E2M1FN>)
// CHECK-NEXT:  return %arg0
func.func private @callee(%v: tensor<?x4x16xf4E2M1FN>, %odd: tensor<3xf4E2M1FN>) -> tensor<?x4x8xi8> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %v, %c0 : tensor<?x4x16xf4E2M1FN>
  %e = tensor.empty(%rows) : tensor<?x4x8xi8>
  %p = nvfp4.pack ins(%v : tensor<?x4x16xf4E2M1FN>) outs(%e : tensor<?x4x8xi8>) -> tensor<?x4x8xi8>
  return %p : tensor<?x4x8xi8>
}

// CHECK-LABEL: func @caller(%arg0: tensor<?x4x8xi8>,
// CHECK-NEXT:  call @callee(%arg0, %arg1)
func.func @caller(%v: tensor<?x4x16xf4E2M1FN>, %odd: tensor<3xf4E2M1FN>) -> tensor<?x4x8xi8> {
  %p = call @callee(%v, %odd) : (tensor<?x4x16xf4E2M1FN>, tensor<3xf4E2M1FN>) -> tensor<?x4x8xi8>
  return %p : tensor<?x4x8xi8>
}

// CHECK: func private @external(tensor<?xf4E2M1FN>)
func.func private @external(tensor<?xf4E2M1FN>)

// CHECK-LABEL: func @still_needs_values(%arg0: tensor<?xi8>)
// CHECK:       %[[V:.*]] = nvfp4.unpack ins(%arg0 :
// CHECK-NEXT:  call @external(%[[V]])
func.func @still_needs_values(%v: tensor<?xf4E2M1FN>) {
  call @external(%v) : (tensor<?xf4E2M1FN>) -> ()
  return
}

// -----

func.func @callee(%v: tensor<2xf4E2M1FN>) {
  // expected-error @below {{cannot pack the arguments of @callee, because this use of it is not a direct call}}
  %f = constant @callee : (tensor<2xf4E2M1FN>) -> ()
  return
}
