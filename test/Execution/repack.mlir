// Values are repacked if their rows are misaligned, and only then.

// RUN: nvfp4-compile %s --target=%chip --emit=shared -o %t.so
// RUN: %python %S/Inputs/repack.py %t.so %driver %chip

!any = memref<?x?xi8, strided<[?, 1]>>
!padded = memref<?x56xi8, strided<[64, 1]>>
!s = memref<?x?x32x4x4xf8E4M3FN>
!c = memref<?x?xf32>

func.func @any_pitch(%a: !any, %sa: !s, %b: !any, %sb: !s, %c: !c) {
  nvfp4.matmul lhs(%a, %sa : !any, !s) rhs(%b, %sb : !any, !s) outs(%c : !c)
  return
}

func.func @padded(%a: !padded, %sa: !s, %b: !padded, %sb: !s, %c: !c) {
  nvfp4.matmul lhs(%a, %sa : !padded, !s) rhs(%b, %sb : !padded, !s) outs(%c : !c)
  return
}
