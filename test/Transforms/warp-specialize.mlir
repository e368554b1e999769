// RUN: %opt --nvtile-warp-specialize %s \
// RUN:   | FileCheck %s --implicit-check-not=" nvtile." --implicit-check-not=scf.for

!x = memref<128x256x!nvtile.value<nvfp4>, 3>
!sx = memref<128x16x!nvtile.scale<nvfp4>, 3>
!acc = memref<128x128xf32, 6>
!stages = !nvtile.ring<4 x [!x, !sx], tma -> async_mma>
!accs = !nvtile.ring<2 x [!acc], async_mma -> threads>

// Each role keeps its ring ends, and the loops and operands that those need.
// CHECK-LABEL: nvtile.kernel @three_roles
// CHECK-NEXT:  %[[IN:.*]] = nvtile.ring.create : {{.*}}
// CHECK-NEXT:  %[[OUT:.*]] = nvtile.ring.create : {{.*}}
// CHECK-NEXT:  nvtile.role "load" warps 4 to 5
// CHECK:         nvtile.operand 0
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      scf.for
// CHECK-NEXT:        nvtile.ring.acquire %[[IN]] : {{.*}}
// CHECK-NEXT:        nvtile.ring.barrier
// CHECK-NEXT:        nvtile.async_load
// CHECK-NEXT:        nvtile.ring.commit
// CHECK:       nvtile.role "mma" warps 5 to 6
// CHECK:         scf.for
// CHECK-NEXT:      nvtile.ring.acquire %[[OUT]] : {{.*}}
// CHECK-NEXT:      scf.for
// CHECK-NEXT:        nvtile.ring.wait %[[IN]] : {{.*}}
// CHECK-NEXT:        nvtile.async_mma
// CHECK-NEXT:        nvtile.ring.release
// CHECK-NEXT:      }
// CHECK-NEXT:      nvtile.ring.commit
// CHECK:       nvtile.role "epilogue" warps 0 to 4
// CHECK:         nvtile.operand 1
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      nvtile.ring.wait %[[OUT]] : {{.*}}
// CHECK-NEXT:      nvtile.store
// CHECK:             nvtile.yield
// CHECK:           nvtile.ring.release
nvtile.kernel @three_roles [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %in = nvtile.ring.create : !stages
  %out = nvtile.ring.create : !accs
  %c0 = arith.constant 0 : index
  %c256 = arith.constant 256 : index
  %c1024 = arith.constant 1024 : index
  %true = arith.constant true
  %a = nvtile.operand 0 of %c0 : memref<?x?xi8>
  %c = nvtile.operand 1 of %c0 : memref<?x?xf32>
  scf.for %m = %c0 to %c1024 step %c256 {
    %summing, %acc = nvtile.ring.acquire %out : !accs
    scf.for %k = %c0 to %c1024 step %c256 {
      %filling, %to:2 = nvtile.ring.acquire %in : !stages
      %full = nvtile.ring.barrier %filling
      nvtile.async_load %a[%m, %k] into %to#0 signal %full : memref<?x?xi8> -> !x
      nvtile.ring.commit %filling
      %reading, %x, %sx = nvtile.ring.wait %in : !stages
      nvtile.async_mma %acc, %x scale %sx, %x scale %sx accumulate %true : !acc, !x, !x scale !sx, !sx
      nvtile.ring.release %reading
    }
    nvtile.ring.commit %summing
    %storing, %sum = nvtile.ring.wait %out : !accs
    nvtile.store %sum to %c[%m, %c0] : !acc -> memref<?x?xf32> {
    ^bb0(%v: f32):
      nvtile.yield %v : f32
    }
    nvtile.ring.release %storing
  }
}

// -----

!x = memref<128x256x!nvtile.value<nvfp4>, 3>
!stages = !nvtile.ring<4 x [!x], tma -> async_mma>

nvtile.kernel @buffer_crosses_roles [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %in = nvtile.ring.create : !stages
  %a, %i, %full = "test.inputs"() : () -> (memref<?x?xi8>, index, i32)
  // expected-error @+1 {{is used by the load role, but belongs to another}}
  %slot, %x = nvtile.ring.wait %in : !stages
  nvtile.async_load %a[%i, %i] into %x signal %full : memref<?x?xi8> -> !x
  nvtile.ring.release %slot
}
