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

!codes = memref<?x64xf4E2M1FN>
!pairs = memref<?x32xi8>

// The first and the third temporary share a slot, whose sizes move up to it.
// CHECK-LABEL: func @slots
// CHECK:      %[[MORE:.*]] = arith.addi
// CHECK-NEXT: %[[SLOT:.*]]:2 = nvtile.scratch(%arg0, %[[MORE]]) {overlaid}
// CHECK-NEXT: %[[OTHER:.*]] = nvtile.scratch(%arg0) :
// CHECK-NEXT: nvfp4.pack {{.*}} outs(%[[SLOT]]#0
// CHECK-NEXT: nvfp4.unpack {{.*}} outs(%[[OTHER]]
// CHECK-NEXT: nvfp4.pack {{.*}} outs(%[[SLOT]]#1
func.func @slots(%m: index, %in: !codes) {
  %a = memref.alloc(%m) : !pairs
  %b = memref.alloc(%m) : !codes
  nvfp4.pack ins(%in : !codes) outs(%a : !pairs)
  nvfp4.unpack ins(%a : !pairs) outs(%b : !codes)
  %more = arith.addi %m, %m : index
  %c = memref.alloc(%more) : !pairs
  nvfp4.pack ins(%b : !codes) outs(%c : !pairs)
  return
}

// CHECK-LABEL: func @other_stream
// CHECK-NOT: overlaid
func.func @other_stream(%m: index, %in: !codes, %stream: i64) {
  %a = memref.alloc(%m) : !pairs
  %b = memref.alloc(%m) : !pairs
  nvfp4.pack ins(%in : !codes) outs(%a : !pairs) stream(%stream)
  nvfp4.pack ins(%in : !codes) outs(%b : !pairs)
  return
}
