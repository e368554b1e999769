// RUN: %opt --nvtile-allocate-shared %s | %fold | FileCheck %s

// The most aligned buffers come first, and all of a CTA's 232448 bytes may be used.
// CHECK-LABEL: @offsets
// CHECK-SAME:  shared_bytes = 232448
// CHECK:       %[[BASE:.*]] = nvtile.shared_base
// CHECK-DAG:   %[[SECOND:.*]] = arith.addi %[[BASE]], %c2048_i32
// CHECK-DAG:   %[[BARRIER:.*]] = arith.addi %[[BASE]], %c232432_i32
// CHECK-DAG:   %[[WORDS:.*]] = arith.addi %[[BASE]], %c232440_i32
// CHECK-DAG:   %[[COLUMNS:.*]] = nvtile.alloc tensor
// CHECK:       "test.use"(%[[WORDS]], %[[BARRIER]], %[[BASE]], %[[SECOND]], %[[COLUMNS]])
nvtile.kernel @offsets [] #nvfp4.schedule<target = "sm_100a"> {
  %words = nvtile.alloc shared 8 align 4
  %barrier = nvtile.alloc shared 8 align 8
  %first = nvtile.alloc shared 1536 align 1024
  %second = nvtile.alloc shared 230384 align 1024
  %columns = nvtile.alloc tensor 32 align 4
  "test.use"(%words, %barrier, %first, %second, %columns) : (i32, i32, i32, i32, i32) -> ()
}

// -----

// expected-error @+1 {{needs 232449 bytes of shared memory, but sm_100a has 232448}}
nvtile.kernel @too_much [] #nvfp4.schedule<target = "sm_100a"> {
  %all = nvtile.alloc shared 232448 align 1024
  %more = nvtile.alloc shared 1 align 1
}
