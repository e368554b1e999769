// RUN: %opt --nvtile-expand-loads %s | %in_cta(3) | %fold | FileCheck %s

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>

// A swizzle row is 128 bytes, so 512 values are two panels of 64 x 128 bytes.
// CHECK-LABEL: @values
// CHECK:       %[[MAP:.*]] = nvtile.tensor_map %{{.*}}, <dims = [2, 1, 0], box = [128, 64, 1], element_bytes = 1, swizzle = 128>
// CHECK-NEXT:  nvtile.tma.load %[[MAP]][%c512, %c384, %c5] into %c0_i32 signal %{{[^ ]*}} cache evict_first :
// CHECK-NEXT:  nvtile.tma.load %[[MAP]][%c640, %c384, %c5] into %c8192_i32 signal %{{[^ ]*}} cache evict_first :
nvtile.kernel @values [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %a, %full = "test.inputs"() : () -> (memref<?x?x?xi8>, i32)
  %batch = arith.constant 5 : index
  %row = arith.constant 384 : index
  %k = arith.constant 1024 : index
  %at = arith.constant 0 : i32
  %x = nvtile.view %at : memref<64x512x!nvtile.value<nvfp4>, 3>
  nvtile.async_load %a[%batch, %row, %k] cache evict_first into %x signal %full
      : memref<?x?x?xi8> -> memref<64x512x!nvtile.value<nvfp4>, 3>
}

// An atom is 128 words. The two atoms of each of four K steps land side by side.
// CHECK-LABEL: @scales
// CHECK:       %[[MAP:.*]] = nvtile.tensor_map %{{.*}}, <dims = [2, 0, 1], box = [128, 2, 4], element_bytes = 4, swizzle = 0>
// CHECK-NEXT:  nvtile.tma.load %[[MAP]][%c0, %c3, %c16] into %c0_i32 signal %{{[^ ]*}} :
// CHECK-NOT:   nvtile.tma.load
nvtile.kernel @scales [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %s, %full = "test.inputs"() : () -> (!scales, i32)
  %row = arith.constant 384 : index
  %k = arith.constant 1024 : index
  %at = arith.constant 0 : i32
  %sx = nvtile.view %at : memref<256x16x!nvtile.scale<nvfp4>, 3>
  nvtile.async_load %s[%row, %k] into %sx signal %full : !scales -> memref<256x16x!nvtile.scale<nvfp4>, 3>
}

// CTA 3 sends the second half of the rows to CTAs 1 and 3, and the last of the
// four steps of scales to CTAs 0 to 3.
// CHECK-LABEL: @multicast
// CHECK:       nvtile.tensor_map {{.*}} box = [128, 32]
// CHECK-NEXT:  nvtile.tma.load pair %{{.*}}[%c0, %c32] into %c4096_i32 signal %{{.*}} mask %c10_i16
// CHECK-NEXT:  nvtile.tensor_map {{.*}} box = [128, 1, 1]
// CHECK-NEXT:  nvtile.tma.load pair %{{.*}}[%c0, %c0, %c3] into %c1536_i32 signal %{{.*}} mask %c15_i16
nvtile.kernel @multicast [] #nvfp4.schedule<target = "sm_100a", cta_group = 2, cluster = [2, 1]>
    with #tcgen05.mma<nvfp4> {
  %a, %s, %full = "test.inputs"() : () -> (!values, !scales, i32)
  %c0 = arith.constant 0 : index
  %at = arith.constant 0 : i32
  %y = nvtile.view %at : memref<64x256x!nvtile.value<nvfp4>, 3>
  %sy = nvtile.view %at : memref<128x16x!nvtile.scale<nvfp4>, 3>
  nvtile.async_load %a[%c0, %c0] multicast m into %y signal %full : !values -> memref<64x256x!nvtile.value<nvfp4>, 3>
  nvtile.async_load %s[%c0, %c0] multicast "pair|m" into %sy signal %full
      : !scales -> memref<128x16x!nvtile.scale<nvfp4>, 3>
}

// Eight CTAs cannot divide four steps, so CTAs 1, 3, 5 and 7 share among themselves.
// CHECK-LABEL: @more_sharers_than_steps
// CHECK:       nvtile.tma.load pair %{{.*}}[%c0, %c0, %c1] into %c512_i32 signal %{{.*}} mask %c170_i16
nvtile.kernel @more_sharers_than_steps [] #nvfp4.schedule<target = "sm_100a", cta_group = 2, cluster = [4, 1]>
    with #tcgen05.mma<nvfp4> {
  %s, %full = "test.inputs"() : () -> (!scales, i32)
  %c0 = arith.constant 0 : index
  %at = arith.constant 0 : i32
  %sy = nvtile.view %at : memref<128x16x!nvtile.scale<nvfp4>, 3>
  nvtile.async_load %s[%c0, %c0] multicast "pair|m" into %sy signal %full
      : !scales -> memref<128x16x!nvtile.scale<nvfp4>, 3>
}

// -----

!x = memref<128x256x!nvtile.value<nvfp4>, 3>

nvtile.kernel @no_address [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %a, %i, %x, %full = "test.inputs"() : () -> (memref<?x?xi8>, index, !x, i32)
  // expected-error @+1 {{expected buffers from 'nvtile.view'}}
  nvtile.async_load %a[%i, %i] into %x signal %full : memref<?x?xi8> -> !x
}

// -----

// Of 84 rows, row 64 at k = 128 and 192 is row 232 and 316 of the stack.
// CHECK-LABEL: @panels
// CHECK:       %[[MAP:.*]] = nvtile.tensor_map {{.*}} box = [64, 32]
// CHECK-NEXT:  nvtile.tma.load %[[MAP]][%c0, %c232] into %c0_i32
// CHECK-NEXT:  nvtile.tma.load %[[MAP]][%c0, %c316] into %c4096_i32
nvtile.kernel @panels [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  %x, %full = "test.inputs"() : () -> (memref<?x64xf16>, i32)
  %rows = arith.constant 84 : index
  %row = arith.constant 64 : index
  %k = arith.constant 128 : index
  %at = arith.constant 0 : i32
  %to = nvtile.view %at : memref<32x128xf16, 3>
  nvtile.async_load %x[%row, %k] panel_rows %rows into %to signal %full
      : memref<?x64xf16> -> memref<32x128xf16, 3>
}

// -----

// A tile with 40 live rows takes two of its thirds, and its barrier expects no more.
// CHECK-LABEL: @edge
// CHECK:       scf.for %{{.*}} = %c0 to %c40 step %c32
// CHECK:       %[[MAP:.*]] = nvtile.tensor_map {{.*}} box = [64, 32]
// CHECK-COUNT-2: nvtile.tma.load %[[MAP]]
// CHECK-NOT:   nvtile.tma.load
// CHECK:       nvtile.barrier.expect %{{.*}} bytes 16384
// CHECK-NOT:   nvtile.barrier.expect
nvtile.kernel @edge [] #nvfp4.schedule<target = "sm_90a", column_step = 16> with #wgmma.mma<nvfp4> {
  %x, %at, %i:3 = "test.inputs"() : () -> (memref<?x64xf16>, i32, index, index, index)
  %rows = arith.constant 136 : index
  %row = arith.constant 96 : index
  %to = nvtile.view %at : memref<96x128xf16, 3>
  scf.for %k = %i#0 to %i#1 step %i#2 {
    nvtile.async_load %x[%row, %k] panel_rows %rows into %to signal %at
        : memref<?x64xf16> -> memref<96x128xf16, 3>
    nvtile.barrier.expect %at bytes 24576
  }
}
