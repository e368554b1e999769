// RUN: %opt --nvfp4-select-schedule=target=sm_90a %s | FileCheck %s

!x = memref<128x4096xf16>
!w = memref<18432x2048xi8>
!s = memref<144x64x32x4x4xf8E4M3FN>
!y = memref<128x18432xf16>

// 144 tiles would take two waves.
// CHECK-LABEL: @uneven
// CHECK:       stream_k = true
func.func @uneven(%x: !x, %w: !w, %s: !s, %y: !y) {
  nvfp4.matmul lhs(%x : !x) rhs(%w, %s : !w, !s) outs(%y : !y)
  return
}

// A schedule from before there was a stream_k keeps its kernel.
// CHECK-LABEL: @given_split
// CHECK:       stream_k = false
func.func @given_split(%x: !x, %w: !w, %s: !s, %y: !y) {
  nvfp4.matmul lhs(%x : !x) rhs(%w, %s : !w, !s) outs(%y : !y)
      {schedule = #nvfp4.schedule<target = "sm_90a", split_k = 1>}
  return
}

// These cannot borrow from the call's workspace.
// CHECK-LABEL: @own_resources
// CHECK-COUNT-2: stream_k = false
func.func @own_resources(%x: !x, %w: !w, %s: !s, %y: !y, %stream: i64, %space: memref<?xi8>) {
  nvfp4.matmul lhs(%x : !x) rhs(%w, %s : !w, !s) outs(%y : !y) stream(%stream)
  nvfp4.matmul lhs(%x : !x) rhs(%w, %s : !w, !s) outs(%y : !y) workspace(%space : memref<?xi8>)
  return
}

// The last version takes any number of rows.
// CHECK-LABEL: @dynamic_rows
// CHECK:       stream_k = true
// CHECK:       stream_k = false
// CHECK-NOT:   stream_k = true
func.func @dynamic_rows(%x: memref<?x4096xf16>, %w: !w, %s: !s, %y: memref<?x18432xf16>) {
  nvfp4.matmul lhs(%x : memref<?x4096xf16>) rhs(%w, %s : !w, !s) outs(%y : memref<?x18432xf16>)
  return
}

// -----

!w = memref<16384x2048xi8>
!s = memref<128x64x32x4x4xf8E4M3FN>

// 128 tiles all but fill the GPU.
// CHECK-LABEL: @even
// CHECK:       stream_k = false
func.func @even(%x: memref<128x4096xf16>, %w: !w, %s: !s, %y: memref<128x16384xf16>) {
  nvfp4.matmul lhs(%x : memref<128x4096xf16>) rhs(%w, %s : !w, !s) outs(%y : memref<128x16384xf16>)
  return
}
