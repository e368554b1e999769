// RUN: nvfp4-compile %s --target=%chip --emit=shared -o %t.so
// RUN: %python %S/Inputs/launch_errors.py %t.so %driver | FileCheck %s --match-full-lines

// CHECK:      1 nvfp4.matmul: expected lhs values to have a K that is a multiple of 16, but got K = 24
// CHECK-NEXT: 1 nvfp4.matmul: expected rhs values to have size 48 in dimension 1, as K = 96, but got 32
// CHECK-NEXT: 1 nvfp4.matmul: expected lhs scales to have size 2 in dimension 0, as M = 130, but got 1
// CHECK-NEXT: 1 nvfp4.matmul: expected rhs scales to have size 2 in dimension 1, as K = 96, but got 1
// CHECK-NEXT: 1 nvfp4.matmul: expected outs to have size 8 in dimension 1, as N = 8, but got 9
// CHECK-NEXT: 1 nvfp4.matmul: expected lhs values to have a size from 0 to 2147418112 in dimension 0, but got -1
// CHECK-NEXT: 1 nvfp4.matmul: expected rhs values to have a size from 0 to 2147418112 in dimension 0, but got 2147483648
// CHECK-NEXT: 1 nvfp4.matmul: expected lhs values to have an address aligned to 16 bytes, but got 0x{{.*}}1
// CHECK-NEXT: 1 nvfp4.matmul: expected rhs scales to have an address aligned to 16 bytes, but got 0x{{.*}}8
// CHECK-NEXT: 1 nvfp4.matmul: expected outs to have an address aligned to 2 bytes, but got 0x{{.*}}1
// CHECK-NEXT: 1 nvfp4.matmul: expected outs to have an address, but got null
// CHECK-NEXT: 1 nvfp4.matmul: expected lhs values to have a stride that is a multiple of 16 bytes in dimension 0, but got 56 bytes
// CHECK-NEXT: 1 nvfp4.matmul: expected lhs values to have a stride from 0 to below 2^40 bytes in dimension 0, but got -48 elements
// CHECK-NEXT: 1 nvfp4.matmul: expected rhs values to have stride 1 in dimension 1, but got 2
// CHECK-NEXT: 1 nvfp4.matmul: expected outs to have a stride of at least 8 in dimension 0, so that no elements overlap, but got 7
// CHECK-NEXT: 3 cannot open the CUDA driver (no-such-driver.so: {{.*}}): install NVIDIA's, or use the simulator
// CHECK-NEXT: 3 libm.so.6 lacks cuCtxGetDevice: update the NVIDIA driver to R580 or later
// CHECK-NEXT: 3 cannot launch a kernel: CUDA_ERROR_INVALID_CONTEXT; make a CUDA context current on this thread first, as cudaSetDevice does
// CHECK-NEXT: nothing was written, and valid calls work

!values = memref<?x?xi8, strided<[?, ?]>>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!out = memref<?x?xf16, strided<[?, 1]>>

func.func @linear(%a: !values, %sa: !scales, %b: !values, %sb: !scales, %c: !out) {
  nvfp4.matmul lhs(%a, %sa : !values, !scales) rhs(%b, %sb : !values, !scales)
               outs(%c : !out)
  return
}
