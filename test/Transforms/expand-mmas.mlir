// RUN: %opt --nvtile-expand-mmas %s | %in_cta(2) | %in_thread(163) | %fold | FileCheck %s

!x = memref<128x512x!nvtile.value<nvfp4>, 3>
!sx = memref<128x32x!nvtile.scale<nvfp4>, 3>
!acc = memref<128x128xf32, 6>

// Descriptors count 16 bytes. A step is 32 bytes along a row, an atom of 512 bytes
// and 4 columns. The fifth step starts the second panel, 128 x 128 bytes on.
// CHECK-LABEL: @two_panels
// CHECK:       %[[COLUMNS:.*]] = nvtile.alloc tensor 32 align 4
// CHECK:       %[[IN:.*]]:4 = "test.inputs"
// CHECK:       %[[SCALES:.*]] = nvtile.descriptor %[[IN]]#1
// CHECK-NEXT:  tcgen05.copy_scales %[[SCALES]] to %[[COLUMNS]]
// CHECK-NEXT:  %[[X:.*]] = nvtile.descriptor swizzled %[[IN]]#0
// CHECK-NEXT:  tcgen05.mma %[[IN]]#2 columns 128, %[[X]] scale %[[COLUMNS]], {{.*}} accumulate %[[IN]]#3{{$}}
// CHECK-NEXT:  %[[SCALES1:.*]] = arith.addi %[[SCALES]], %c32_i64
// CHECK-NEXT:  %[[COLUMNS1:.*]] = arith.addi %[[COLUMNS]], %c4_i32
// CHECK-NEXT:  tcgen05.copy_scales %[[SCALES1]] to %[[COLUMNS1]]
// CHECK-NEXT:  %[[X1:.*]] = arith.addi %[[X]], %c2_i64
// CHECK-NEXT:  tcgen05.mma %{{.*}}, %[[X1]] scale %[[COLUMNS1]], {{.*}} accumulate %true
// CHECK-COUNT-2: tcgen05.mma
// CHECK:       %[[X4:.*]] = arith.addi %[[X]], %c1024_i64
// CHECK-NEXT:  tcgen05.mma %{{.*}}, %[[X4]] scale
// CHECK-COUNT-3: tcgen05.mma
// CHECK-NOT:   tcgen05.
nvtile.kernel @two_panels [] #nvfp4.schedule<target = "sm_100a", interleave_scales = true> with #tcgen05.mma<nvfp4> {
  %at:3, %accumulate = "test.inputs"() : () -> (i32, i32, i32, i1)
  nvtile.role "mma" warps 5 to 6 {
    %x = nvtile.view %at#0 : !x
    %sx = nvtile.view %at#1 : !sx
    %acc = nvtile.view %at#2 : !acc
    nvtile.async_mma %acc, %x scale %sx, %x scale %sx accumulate %accumulate : !acc, !x, !x scale !sx, !sx
  }
}

// -----

!x = memref<128x256x!nvtile.value<nvfp4>, 3>
!y = memref<64x256x!nvtile.value<nvfp4>, 3>
!s = memref<128x16x!nvtile.scale<nvfp4>, 3>
!acc = memref<128x64xf32, 6>

// The scales of lhs are copied once for both products. Row 64 of an atom is in
// its third column.
// CHECK-LABEL:    @gated
// CHECK-COUNT-2:  nvtile.alloc tensor 16 align 4
// CHECK-NEXT:     %[[UP:.*]] = nvtile.alloc tensor 16 align 4
// CHECK-COUNT-12: tcgen05.copy_scales
// CHECK-NOT:      tcgen05.copy_scales
// CHECK:          tcgen05.mma {{.*}} columns 64, {{.*}} accumulate %false fill
// CHECK:          %[[ROW:.*]] = arith.addi %[[UP]], %c2_i32
// CHECK-NEXT:     tcgen05.mma {{.*}} scale %[[ROW]] accumulate %false last_use
// CHECK:          tcgen05.mma {{.*}} accumulate %true fill
nvtile.kernel @gated [] #nvfp4.schedule<target = "sm_100a", reuse_lhs = true, interleave_scales = false>
    with #tcgen05.mma<nvfp4> {
  nvtile.role "mma" warps 5 to 6 {
    %at:8 = "test.addresses"() : () -> (i32, i32, i32, i32, i32, i32, i32, i32)
    %false = arith.constant false
    %row = arith.constant 64 : index
    %x = nvtile.view %at#0 : !x
    %sx = nvtile.view %at#1 : !s
    %g = nvtile.view %at#2 : !y
    %sg = nvtile.view %at#3 : !s
    %u = nvtile.view %at#4 : !y
    %su = nvtile.view %at#5 : !s
    %gate = nvtile.view %at#6 : !acc
    %up = nvtile.view %at#7 : !acc
    nvtile.async_mma %gate, %x scale %sx, %g scale %sg from %row accumulate %false : !acc, !x, !y scale !s, !s
    nvtile.async_mma %up, %x scale %sx, %u scale %su from %row accumulate %false : !acc, !x, !y scale !s, !s
  }
}

// A depth of 96 leaves two live scales in each word of the second atom, of which
// lane 3 masks the 16 bytes at 512 + 48. Two of the four steps run.
// CHECK-LABEL:   @tail
// CHECK:         %[[MASK:.*]] = arith.constant dense<65535> : vector<4xi32>
// CHECK:         %[[WORDS:.*]] = nvtile.shared.load %c560_i32
// CHECK-NEXT:    %[[LIVE:.*]] = arith.andi %[[WORDS]], %[[MASK]]
// CHECK-NEXT:    nvtile.shared.store %[[LIVE]] to %c560_i32
// CHECK-NEXT:    nvtile.fence async_proxy
// CHECK-NEXT:    nvtile.sync warp
// CHECK:         tcgen05.copy_scales
// CHECK-COUNT-2: tcgen05.mma
// CHECK-NOT:     tcgen05.
nvtile.kernel @tail [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  nvtile.role "mma" warps 5 to 6 {
    %at = arith.constant 0 : i32
    %true = arith.constant true
    %depth = arith.constant 96 : index
    %x = nvtile.view %at : !x
    %y = nvtile.view %at : !y
    %s = nvtile.view %at : !s
    %acc = nvtile.view %at : !acc
    nvtile.async_mma %acc, %x scale %s, %y scale %s depth %depth accumulate %true : !acc, !x, !y scale !s, !s
  }
}

// The leader of a pair masks the scales of both CTAs.
// CHECK-LABEL: @tail_in_a_pair
// CHECK:       nvtile.shared.store %{{.*}} to %c48_i32
// CHECK-NEXT:  %[[PEERS:.*]] = nvtile.map %c48_i32 to %c1
// CHECK:       nvtile.shared.store %{{.*}} to remote %[[PEERS]]
// CHECK-NEXT:  nvtile.fence cluster_async_proxy
// CHECK:       tcgen05.copy_scales pair
// CHECK:       tcgen05.mma pair %{{.*}} columns 128
// CHECK-NOT:   tcgen05.
nvtile.kernel @tail_in_a_pair [] #nvfp4.schedule<target = "sm_100a", cta_group = 2> with #tcgen05.mma<nvfp4> {
  nvtile.role "mma" warps 5 to 6 {
    %at = arith.constant 0 : i32
    %true = arith.constant true
    %depth = arith.constant 32 : index
    %x = nvtile.view %at : !x
    %y = nvtile.view %at : !y
    %s = nvtile.view %at : !s
    %acc = nvtile.view %at : memref<128x128xf32, 6>
    nvtile.async_mma pair %acc, %x scale %s, %y scale %s depth %depth accumulate %true
        : memref<128x128xf32, 6>, !x, !y scale !s, !s
  }
}

// -----

!x = memref<128x256x!nvtile.value<nvfp4>, 3>
!s = memref<128x16x!nvtile.scale<nvfp4>, 3>
!acc = memref<128x128xf32, 6>

nvtile.kernel @no_address [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %acc, %x, %s, %accumulate = "test.inputs"() : () -> (!acc, !x, !s, i1)
  // expected-error @+1 {{expected buffers from 'nvtile.view'}}
  nvtile.async_mma %acc, %x scale %s, %x scale %s accumulate %accumulate : !acc, !x, !x scale !s, !s
}

// -----

!x = memref<128x256x!nvtile.value<nvfp4>, 3>
!s = memref<128x16x!nvtile.scale<nvfp4>, 3>
!acc = memref<128x128xf32, 6>

nvtile.kernel @two_depths [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %at, %depth, %accumulate = "test.inputs"() : () -> (i32, index, i1)
  %x = nvtile.view %at : !x
  %s = nvtile.view %at : !s
  %acc = nvtile.view %at : !acc
  // expected-note @+1 {{the first MMA}}
  nvtile.async_mma %acc, %x scale %s, %x scale %s accumulate %accumulate : !acc, !x, !x scale !s, !s
  // expected-error @+1 {{expected the shape, depth and pairing of the block's first MMA}}
  nvtile.async_mma %acc, %x scale %s, %x scale %s depth %depth accumulate %accumulate : !acc, !x, !x scale !s, !s
}

// -----

!x = memref<128x256x!nvtile.value<nvfp4>, 3>
!s = memref<128x16x!nvtile.scale<nvfp4>, 3>
!acc = memref<128x128xf32, 6>

nvtile.kernel @two_shapes [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %at, %depth, %accumulate = "test.inputs"() : () -> (i32, index, i1)
  %x = nvtile.view %at : !x
  %s = nvtile.view %at : !s
  %acc = nvtile.view %at : !acc
  // expected-note @+1 {{the first MMA}}
  nvtile.async_mma %acc, %x scale %s, %x scale %s accumulate %accumulate : !acc, !x, !x scale !s, !s
  %y = nvtile.view %at : memref<128x512x!nvtile.value<nvfp4>, 3>
  %sy = nvtile.view %at : memref<128x32x!nvtile.scale<nvfp4>, 3>
  // expected-error @+1 {{expected the shape, depth and pairing of the block's first MMA}}
  nvtile.async_mma %acc, %y scale %sy, %y scale %sy accumulate %accumulate
      : !acc, memref<128x512x!nvtile.value<nvfp4>, 3>, memref<128x512x!nvtile.value<nvfp4>, 3>
        scale memref<128x32x!nvtile.scale<nvfp4>, 3>, memref<128x32x!nvtile.scale<nvfp4>, 3>
}
