// Bad input gives one located error and exit status 1, and no output file.

// RUN: rm -f %t
// RUN: sh -c 'nvfp4-opt "$0" -o "$1"; echo "status $?"' %s %t 2>&1 | FileCheck %s
// RUN: sh -c 'nvfp4-compile "$0" -o "$1"; echo "status $?"' %s %t 2>&1 | FileCheck %s
// RUN: sh -c 'nvfp4-run "$0"; echo "status $?"' %s 2>&1 | FileCheck %s
// RUN: test ! -e %t

!values = memref<128x32xi8>
!scales = memref<1x1x32x4x4xf8E4M3FN>

func.func @f(%a: !values, %s: !scales, %c: memref<128x64xf16>) {
  // CHECK: exit-status.mlir:[[@LINE+1]]:3: error: 'nvfp4.matmul' op expected outs to have size 128 (N) in dimension 1, but got 64
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
               outs(%c : memref<128x64xf16>)
  return
}

// CHECK-NOT: error:
// CHECK: status 1{{$}}
