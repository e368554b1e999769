// A block of experts. Its two ops share their offsets, and the gated one writes
// the down projection's left operand.

// RUN: %run %s --check --size m=150 | FileCheck %s

// CHECK: on_tensors: {{[0-9]+}} outputs match the reference
// CHECK: own_workspace: {{[0-9]+}} outputs match the reference

!x = tensor<?x32xi8>
!sx = tensor<?x1x32x4x4xf8E4M3FN>
!w = tensor<6x64x32xi8>
!sw = tensor<6x1x1x32x4x4xf8E4M3FN>
!g = tensor<6xf32>
!o = tensor<7xi32>
!y = tensor<?x64xf32>

func.func @on_tensors(%x: !x, %sx: !sx, %gate: !w, %sgate: !sw, %up: !w, %sup: !sw,
                      %down: !w, %sdown: !sw, %g: !g, %o: !o) -> !y {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : !x
  %atoms = tensor.dim %sx, %c0 : !sx
  %h0 = tensor.empty(%m) : !x
  %sh0 = tensor.empty(%atoms) : !sx
  %h, %sh = nvfp4.ragged_gated_matmul lhs(%x, %sx : !x, !sx) gate(%gate, %sgate : !w, !sw)
      up(%up, %sup : !w, !sw) offsets(%o : !o)
      outs(%h0, %sh0 : !x, !sx) multiplier(%g : !g) -> !x, !sx
  %y0 = tensor.empty(%m) : !y
  %y = nvfp4.ragged_matmul lhs(%h, %sh : !x, !sx) multiplier(%g : !g)
      rhs(%down, %sdown : !w, !sw) offsets(%o : !o) outs(%y0 : !y) -> !y
  return %y : !y
}

!a = memref<150x32xi8>
!sa = memref<8x1x32x4x4xf8E4M3FN>
!b = memref<6x64x32xi8>
!sb = memref<6x1x1x32x4x4xf8E4M3FN>
!c = memref<150x64xf32>

// The table, the gathered scales and any widened lhs must not share bytes.
func.func @own_workspace(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %o: memref<7xi32>,
                         %so: memref<6xi32>, %c: !c, %space: memref<65536xi8>) {
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb)
      offsets(%o : memref<7xi32>) scale_offsets(%so : memref<6xi32>) outs(%c : !c)
      workspace(%space : memref<65536xi8>)
  return
}
