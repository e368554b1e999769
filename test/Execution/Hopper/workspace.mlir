// Ops that are given a workspace, of just the documented size.

// RUN: %run %s --check | FileCheck %s
// RUN: sed 's/3840/3839/' %s | not %run - 2>&1 | FileCheck %s --check-prefix=SMALL

// CHECK: layers: 960 outputs match
// SMALL: error: layers: expected the workspace to have at least 3840 bytes, but got 3839

!a = memref<5x48xi8>
!x = memref<10x48xi8>
!b = memref<32x48xi8>
!s = memref<1x2x32x4x4xf8E4M3FN>
!c = memref<5x32xf32>
!z = memref<10x32xf32>
// 2 bytes x (5 + 10) rows x a K of 96, rounded up to 128.
!workspace = memref<3840xi8>
#two_kernels = #nvfp4.schedule<target = "sm_90a", widen_in_kernel = false>

// The groups must not share bytes, and each op must wait for the one before.
func.func @layers(%a: !a, %x: !x, %b: !b, %s: !s, %t: !s, %u: !s,
                  %c: !c, %z: !z, %d: !c, %w: !z, %space: !workspace) {
  nvfp4.grouped_matmul lhs(%a, %s, %x, %t : !a, !s, !x, !s) rhs(%b, %u, %b, %u : !b, !s, !b, !s)
      outs(%c, %z : !c, !z) workspace(%space : !workspace) {schedule = #two_kernels}
  nvfp4.grouped_matmul lhs(%x, %u, %a, %t : !x, !s, !a, !s) rhs(%b, %u, %b, %u : !b, !s, !b, !s)
      outs(%w, %d : !z, !c) workspace(%space : !workspace) {schedule = #two_kernels}
  return
}
