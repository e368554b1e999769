// --check must fail when a program and its supposed source differ.

// DEFINE: %{check} = not nvfp4-run %s --device=sim --check=- 2>&1

// RUN: sed 's/rhs(%%b,/rhs(%%a,/' %s | %{check} | FileCheck %s --check-prefix=WRONG
// WRONG: error: f: arg4 has {{[0-9]+}} wrong elements; the first, at [0, 0], is {{.*}} but should be

// RUN: sed 's/zero, 0/zero, 1/' %s | %{check} | FileCheck %s --check-prefix=STRAY
// STRAY: the first, at [0, 0], should not have been written

// RUN: sed 's|^ *// Again: ||' %s | %{check} | FileCheck %s --check-prefix=MISSING
// MISSING: error: f: arg4 has 64 wrong elements; the first, at [0, 8], was not written

!v = memref<8x32xi8>
!s = memref<1x1x32x4x4xf8E4M3FN>
!c = memref<8x8xf16, strided<[16, 1], offset: ?>>

func.func @f(%a: !v, %sa: !s, %b: !v, %sb: !s, %wide: memref<8x16xf16>) {
  %zero = arith.constant 0 : index
  %c = memref.subview %wide[%zero, 0] [8, 8] [1, 1] : memref<8x16xf16> to !c
  nvfp4.matmul lhs(%a, %sa : !v, !s) rhs(%b, %sb : !v, !s) outs(%c : !c)
  // Again: %d = memref.subview %wide[%zero, 8] [8, 8] [1, 1] : memref<8x16xf16> to !c
  // Again: nvfp4.matmul lhs(%a, %sa : !v, !s) rhs(%b, %sb : !v, !s) outs(%d : !c)
  return
}
