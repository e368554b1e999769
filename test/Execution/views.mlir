// RUN: %run %s --check --size arg4_size0=300,arg5=37 | FileCheck %s

// Elements outside a view must be neither used nor written.

!a = memref<100x48xi8, strided<[80, 1], offset: 32>>
!sa = memref<1x2x32x4x4xf8E4M3FN, strided<[4096, 1024, 16, 4, 1], offset: 512>>
!b = memref<70x48xi8, strided<[?, 1], offset: ?>>
!sb = memref<1x2x32x4x4xf8E4M3FN>
!c = memref<100x70xf16, strided<[75, 1], offset: 3>>

// CHECK: strided: 7000 outputs match
func.func @strided(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c) {
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
  return
}

!x = memref<3x20x32xi8>
!sx = memref<3x1x1x32x4x4xf8E4M3FN>
!w = memref<3x24x32xi8, strided<[0, 32, 1]>>
!sw = memref<3x1x1x32x4x4xf8E4M3FN, strided<[0, 512, 512, 16, 4, 1]>>
!y = memref<3x20x24xf32, strided<[24, 72, 1]>>

// The batches share their weights, and their outputs' rows alternate.
// CHECK: broadcast: 1440 outputs match
func.func @broadcast(%x: !x, %sx: !sx, %w: !w, %sw: !sw, %y: !y) {
  nvfp4.matmul lhs(%x, %sx : !x, !sx) rhs(%w, %sw : !w, !sw) outs(%y : !y)
  return
}

!values = memref<64x64xi8>
!scales = memref<1x2x32x4x4xf8E4M3FN>
!part = memref<64x64xbf16, strided<[200, 1], offset: ?>>

func.func private @into(%a: !values, %sa: !scales, %b: !values, %sb: !scales, %c: !part) {
  nvfp4.matmul lhs(%a, %sa : !values, !scales) rhs(%b, %sb : !values, !scales)
               outs(%c : !part)
  return
}

// Each launch overwrites a part of the one before.
// CHECK: loop: 60000 outputs match
func.func @loop(%a: !values, %sa: !scales, %b: !values, %sb: !scales,
                %c: memref<?x200xbf16>, %step: index) {
  %zero = arith.constant 0 : index
  %end = arith.constant 130 : index
  scf.for %i = %zero to %end step %step {
    %row = arith.addi %i, %step : index
    %part = memref.subview %c[%row, %i] [64, 64] [1, 1] : memref<?x200xbf16> to !part
    func.call @into(%a, %sa, %b, %sb, %part) : (!values, !scales, !values, !scales, !part) -> ()
  }
  return
}

!global = memref<64x64xf16, #gpu.address_space<global>>

// CHECK: memory_space: 4096 outputs match
func.func @memory_space(%a: !values, %s: !scales, %c: !global) {
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
               outs(%c : !global)
  return
}
