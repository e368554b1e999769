// RUN: nvfp4-opt --nvfp4-convert-host-to-llvm --split-input-file \
// RUN:   --verify-diagnostics %s | FileCheck %s

// CHECK-LABEL: gpu.module @kernels
// CHECK:         func.func @untouched
// CHECK:           arith.addi
gpu.module @kernels {
  func.func @untouched(%x: index) -> index {
    %y = arith.addi %x, %x : index
    return %y : index
  }
}

// CHECK-LABEL: llvm.func @host(
// CHECK-NOT:     unrealized_conversion_cast
// CHECK:         llvm.cond_br
// CHECK-NOT:     unrealized_conversion_cast
func.func @host(%a: memref<?xi8>, %if: i1) -> index {
  %zero = arith.constant 0 : index
  %rows = scf.if %if -> index {
    %m = memref.dim %a, %zero : memref<?xi8>
    %tiles = affine.apply affine_map<(m) -> (m ceildiv 128)>(%m)
    scf.yield %tiles : index
  } else {
    scf.yield %zero : index
  }
  return %rows : index
}

// -----

func.func @foreign() {
  // expected-error @+1 {{failed to legalize operation 'gpu.wait'}}
  gpu.wait
  return
}
