// RUN: %opt --nvtile-guard-epilogues %s | FileCheck %s

// CHECK-LABEL: @blackwell
// CHECK:       %[[ONE:.*]] = gpu.grid_dim y
// CHECK:       %[[BITS:.*]] = arith.index_castui %[[ONE]]
// CHECK:       %[[SIGN:.*]] = arith.uitofp %[[BITS]]
// CHECK:       llvm.intr.fma(%{{.*}}, %[[SIGN]], %{{.*}})
// CHECK:       %[[NEGATED:.*]] = arith.subi
// CHECK:       %[[HIDDEN:.*]] = arith.xori %[[NEGATED]]
// CHECK:       arith.maxsi %[[HIDDEN]]
nvtile.kernel @blackwell [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %acc, %c, %i, %n = "test.values"() : () -> (tensor<128x128xf32>, memref<?x?xf32>, index, i32)
  nvtile.store %acc to %c[%i, %i] : tensor<128x128xf32> -> memref<?x?xf32> {
  ^bb0(%x: f32):
    %square = arith.mulf %x, %x : f32
    %sum = arith.addf %square, %x : f32
    %whole = arith.fptosi %sum : f32 to i32
    %negated = arith.subi %n, %whole : i32
    %most = arith.maxsi %negated, %whole : i32
    %y = arith.sitofp %most : i32 to f32
    nvtile.yield %y : f32
  }
}

// -----

// Hopper has no paired floats.
// CHECK-LABEL: @hopper
// CHECK:       arith.addf
nvtile.kernel @hopper [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  %acc, %c, %i = "test.values"() : () -> (tensor<128x128xf32>, memref<?x?xf32>, index)
  nvtile.store %acc to %c[%i, %i] : tensor<128x128xf32> -> memref<?x?xf32> {
  ^bb0(%x: f32):
    %square = arith.mulf %x, %x : f32
    %y = arith.addf %square, %x : f32
    nvtile.yield %y : f32
  }
}
