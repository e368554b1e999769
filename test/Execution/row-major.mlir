// Row-major scales on the inputs of each op.

// RUN: %run %s --check --size m=130 | FileCheck %s
// CHECK-COUNT-6: outputs match the reference

!a = memref<?x40xi8>
!sa = memref<?x5xf8E4M3FN>
!b = memref<24x40xi8>
!sb = memref<24x5xf8E4M3FN, strided<[7, 1]>>
!blocked = memref<1x2x32x4x4xf8E4M3FN>
!c = memref<?x24xf32>

// Both ops use one conversion of lhs.
func.func @two_layers(%a: !a, %sa: !sa, %q: !b, %sq: !sb, %k: !b, %sk: !blocked, %c: !c, %d: !c) {
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%q, %sq : !b, !sb) outs(%c : !c)
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%k, %sk : !b, !blocked) outs(%d : !c)
  return
}

// Here lhs changes between them.
func.func @requantized(%x: memref<?x80xf16>, %y: memref<?x80xf16>, %a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %d: !c) {
  nvfp4.quantize ins(%x : memref<?x80xf16>) outs(%a, %sa : !a, !sa)
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
  nvfp4.quantize ins(%y : memref<?x80xf16>) outs(%a, %sa : !a, !sa)
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%d : !c)
  return
}

!v = tensor<2x129x64xi8>
!s = tensor<2x129x8xf8E4M3FN>
!out = tensor<2x129x129xf32>
func.func @gated(%a: !v, %sa: !s, %g: !v, %sg: !s, %u: !v, %su: !s) -> !out {
  %e = tensor.empty() : !out
  %c = nvfp4.gated_matmul lhs(%a, %sa : !v, !s) gate(%g, %sg : !v, !s) up(%u, %su : !v, !s) outs(%e : !out) -> !out
  return %c : !out
}

func.func @grouped(%a: !a, %sa: !sa, %x: !a, %sx: !sa, %b: !b, %sb: !sb, %c: !c, %d: !c) {
  nvfp4.grouped_matmul lhs(%a, %sa, %x, %sx : !a, !sa, !a, !sa) rhs(%b, %sb, %b, %sb : !b, !sb, !b, !sb)
      outs(%c, %d : !c, !c)
  return
}

!experts = memref<3x24x40xi8>
!se = memref<3x24x5xf8E4M3FN>
func.func @ragged(%a: !a, %sa: !sa, %w: !experts, %sw: !se, %o: memref<4xi32>, %c: !c) {
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !experts, !se) offsets(%o : memref<4xi32>) outs(%c : !c)
  return
}

// The copies share the op's own workspace, in a memory space.
!w = memref<24x40xi8, 1>
!sw = memref<24x5xf8E4M3FN, 1>
func.func @own_workspace(%a: !w, %sa: !sw, %b: !w, %sb: !sw, %c: memref<24x24xf32, 1>, %space: memref<10752xi8, 1>) {
  nvfp4.matmul lhs(%a, %sa : !w, !sw) rhs(%b, %sb : !w, !sw) outs(%c : memref<24x24xf32, 1>)
      workspace(%space : memref<10752xi8, 1>)
  return
}
