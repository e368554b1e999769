// The device may round an intermediate result the other way. --check allows for
// that, and still notices a second layer with the wrong weights.

// RUN: not nvfp4-run %s --device=sim --target=sm_90a --check 2>&1 | FileCheck %s
// CHECK: f: 8192 outputs match the reference

// RUN: sed 's/rhs(%%w2,/rhs(%%w1,/' %s \
// RUN: | not nvfp4-run %s --device=sim --target=sm_90a --check=- 2>&1 \
// RUN: | FileCheck %s --check-prefix=WRONG
// WRONG: error: f: out1 has {{4[0-9][0-9][0-9]}} wrong elements

!w = memref<256x128xi8>
!s = memref<2x4x32x4x4xf8E4M3FN>
!h = memref<16x256xbf16>

func.func @f(%x: !h, %w1: !w, %w2: !w, %s: !s, %h: !h, %y: memref<16x256xf32>) {
  nvfp4.gated_matmul lhs(%x : !h) gate(%w1, %s : !w, !s) up(%w2, %s : !w, !s) outs(%h : !h)
  nvfp4.matmul lhs(%h : !h) rhs(%w2, %s : !w, !s) outs(%y : memref<16x256xf32>)
  return
}

// CHECK-NEXT: error: deep: cannot check {{.*}}: for {{[0-9]+}} of its 4096 elements, rounding along the way makes the tolerance too large
func.func @deep(%x: !h, %w: !w, %s: !s, %even: !h, %odd: !h) {
  nvfp4.matmul lhs(%x : !h) rhs(%w, %s : !w, !s) outs(%even : !h)
  nvfp4.matmul lhs(%even : !h) rhs(%w, %s : !w, !s) outs(%odd : !h)
  nvfp4.matmul lhs(%odd : !h) rhs(%w, %s : !w, !s) outs(%even : !h)
  nvfp4.matmul lhs(%even : !h) rhs(%w, %s : !w, !s) outs(%odd : !h)
  nvfp4.matmul lhs(%odd : !h) rhs(%w, %s : !w, !s) outs(%even : !h)
  return
}
