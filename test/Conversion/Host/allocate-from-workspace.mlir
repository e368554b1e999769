// RUN: nvfp4-opt --nvfp4-allocate-from-workspace %s | FileCheck %s

// CHECK-LABEL: func @temporaries(
// CHECK-SAME:    %[[M:.*]]: index
// CHECK-NEXT:    nvtile.scratch(%[[M]]) : memref<?x8xf16>
// CHECK-NEXT:    memref.alloc() : memref<4xi32>
func.func @temporaries(%m: index) {
  %temporary = memref.alloc(%m) {alignment = 64} : memref<?x8xf16>
  %host = memref.alloc() : memref<4xi32>
  memref.dealloc %host : memref<4xi32>
  return
}
