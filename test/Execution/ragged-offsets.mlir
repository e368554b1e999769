// RUN: nvfp4-compile %s --target=%chip --emit=shared -o %t.so
// RUN: %python %S/Inputs/ragged_offsets.py %t.so %driver | FileCheck %s --match-full-lines

// CHECK:      1 nvfp4.ragged_matmul: expected offsets to have size 4 in dimension 0, as E = 3, but got 3
// CHECK-NEXT: 1 nvfp4.ragged_matmul: expected scale_offsets to have size 3 in dimension 0, as E = 3, but got 4
// CHECK-NEXT: 1 nvfp4.ragged_matmul: expected offsets to have an address aligned to 4 bytes, but got 0x{{.*}}2
// CHECK-NEXT: 1 nvfp4.ragged_matmul: expected the table of row tiles to have a size from 0 to {{[0-9]+}} in dimension 0, but got 268435456
// CHECK-NEXT: every routing gave the right rows

!a = memref<?x48xi8>
!sa = memref<?x2x32x4x4xf8E4M3FN>
!w = memref<?x24x48xi8, strided<[?, 48, 1]>>
!sw = memref<?x1x2x32x4x4xf8E4M3FN>
!o = memref<?xi32>
!c = memref<?x24xf32>

func.func @whole(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %o: !o, %c: !c) {
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !w, !sw)
      offsets(%o : !o) outs(%c : !c)
  return
}

func.func @by_expert(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %o: !o, %so: !o, %c: !c) {
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !w, !sw)
      offsets(%o : !o) scale_offsets(%so : !o) outs(%c : !c)
  return
}
