// The rows of no expert are zero in a new result, whatever its memory held.

// RUN: %python -c "import numpy; numpy.save('%t.npy', numpy.int32([3, 9, 5, 150]))"
// RUN: %python -c "import numpy; numpy.save('%t.none.npy', numpy.int32([900, -4, 0, 7]))"
// DEFINE: %{check} = %run %s --check --size m=170 --input offsets=%t.npy
// RUN: %{check} --function=floats | grep '8160 outputs match'
// RUN: %{check} --function=blocked | grep 'outputs match'
// RUN: %{check} --function=tensors --output out=%t.out.npy | grep '4590 outputs match'
// RUN: %python -c "import numpy; y = numpy.load('%t.out.npy').any(1); \
// RUN:   assert y.tolist() == [3 <= i < 150 for i in range(170)]"
// RUN: %run %s --check --size m=170 --input offsets=%t.none.npy --function=floats \
// RUN:   | grep '8160 outputs match'

!a = memref<?x32xi8>
!sa = memref<?x1x32x4x4xf8E4M3FN>
!w = memref<3x48x32xi8>
!sw = memref<3x1x1x32x4x4xf8E4M3FN>
!c = memref<?x48xbf16, strided<[56, 1]>>

func.func @floats(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %o: memref<4xi32>, %c: !c) {
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !w, !sw)
      offsets(%o : memref<4xi32>) zero_other_rows outs(%c : !c)
  return
}

func.func @blocked(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %o: memref<4xi32>,
                   %v: memref<?x24xi8>, %s: !sa) {
  nvfp4.ragged_gated_matmul lhs(%a, %sa : !a, !sa) gate(%w, %sw : !w, !sw)
      up(%w, %sw : !w, !sw) offsets(%o : memref<4xi32>) zero_other_rows
      outs(%v, %s : memref<?x24xi8>, !sa)
  return
}

!ta = tensor<?x32xi8>
!tsa = tensor<?x1x32x4x4xf8E4M3FN>
!tw = tensor<3x48x32xi8>
!tsw = tensor<3x1x1x32x4x4xf8E4M3FN>
!tv = tensor<?x24xi8>
!ts = tensor<?x3xf8E4M3FN>

func.func @tensors(%a: !ta, %sa: !tsa, %w: !tw, %sw: !tsw, %o: tensor<4xi32>) -> (!tv, !ts) {
  %zero = arith.constant 0 : index
  %m = tensor.dim %a, %zero : !ta
  %v = tensor.empty(%m) : !tv
  %s = tensor.empty(%m) : !ts
  %y:2 = nvfp4.ragged_matmul lhs(%a, %sa : !ta, !tsa) rhs(%w, %sw : !tw, !tsw)
      offsets(%o : tensor<4xi32>) outs(%v, %s : !tv, !ts) -> !tv, !ts
  return %y#0, %y#1 : !tv, !ts
}
