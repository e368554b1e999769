// RUN: %opt --nvtile-expand-wgmmas %s | %in_thread(37) | %fold | FileCheck %s

!x = memref<128x128x!nvtile.value<nvfp4>, 3>
!sx = memref<128x8x!nvtile.scale<nvfp4>, 3>
!y = memref<16x128x!nvtile.decoded<f16, quads>, 3>
!w = tensor<128x128x!nvtile.decoded<f16, quads, exponent = -7>>
!acc = vector<8xf32>

// Thread 37 reads k = 32 to 63 of rows 20 and 21. Rows are 64 bytes long, and the
// swizzle has moved those values to the end. Their scales are bytes 2 and 3 of
// the row's word in the atom.
// CHECK-LABEL: @one_group
// CHECK-DAG:   nvtile.shared.load %c1328_i32 : vector<4xi32>
// CHECK-DAG:   nvtile.shared.load %c1392_i32 : vector<4xi32>
// CHECK-DAG:   nvtile.shared.load %c322_i32 : i16
// CHECK-DAG:   nvtile.shared.load %c338_i32 : i16

// Both fragments of a word are complete before the fence. Steps are 32 bytes apart,
// and the fifth starts the second panel, 16 x 128 bytes on.
// CHECK-COUNT-2: nvtile.unpack_values %{{.*}} : vector<8xf16>
// CHECK:       %[[FIRST:.*]] = wgmma.pin %{{.*}} : vector<8xf16>
// CHECK:       %[[SECOND:.*]] = wgmma.pin %{{.*}} : vector<8xf16>
// CHECK-NEXT:  wgmma.fence
// CHECK:       %[[Y:.*]] = nvtile.descriptor swizzled
// CHECK:       %[[SUM:.*]] = wgmma.mma %{{.*}}, %[[FIRST]], %[[Y]]
// CHECK:       %[[Y1:.*]] = arith.addi %[[Y]], %c2_i64
// CHECK:       wgmma.mma %[[SUM]], %[[SECOND]], %[[Y1]]
// CHECK-NEXT:  wgmma.commit pending {{[1-9]}}
// CHECK:       arith.addi %[[Y]], %c128_i64

// Nothing is in flight when the sum is used.
// CHECK:       %[[Y7:.*]] = arith.addi %[[Y]], %c134_i64
// CHECK:       %[[SUM:.*]] = wgmma.mma %{{.*}}, %[[Y7]]
// CHECK-NEXT:  wgmma.commit pending 0
// CHECK-NEXT:  %[[DONE:.*]] = wgmma.pin %[[SUM]]
// CHECK-NEXT:  "test.use"(%[[DONE]])
nvtile.kernel @one_group [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %acc = "test.input"() : () -> !acc
    %at = arith.constant 0 : i32
    %x = nvtile.view %at : !x
    %sx = nvtile.view %at : !sx
    %y = nvtile.view %at : !y
    %wx = nvtile.convert %x scale %sx : !x, !sx -> !w
    %sum = nvtile.mma %acc, %wx, %y : !acc, !w, !y
    "test.use"(%sum) : (!acc) -> ()
  }
}

// Scales past the depth may be NaN, and read as zero.
// CHECK-LABEL: @tail
// CHECK:       %[[DEPTH:.*]] = "test.depth"
// CHECK:       %[[BYTES:.*]] = nvtile.shared.load %c322_i32
// CHECK:       %[[IS_LIVE:.*]] = arith.cmpi sgt, %[[DEPTH]], %c32
// CHECK:       arith.select %[[IS_LIVE]], %c255_i16, %c0_i16
// CHECK:       arith.cmpi sgt, %[[DEPTH]], %c48
// CHECK:       %[[LIVE:.*]] = arith.andi %{{.*}}, %[[BYTES]]
// CHECK:       nvtile.unpack_scales %[[LIVE]]
nvtile.kernel @tail [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %acc = "test.input"() : () -> !acc
    %depth = "test.depth"() : () -> index
    %at = arith.constant 0 : i32
    %x = nvtile.view %at : !x
    %sx = nvtile.view %at : !sx
    %y = nvtile.view %at : !y
    %wx = nvtile.convert %x scale %sx depth %depth : !x, !sx -> !w
    %sum = nvtile.mma %acc, %wx, %y depth %depth : !acc, !w, !y
    "test.use"(%sum) : (!acc) -> ()
  }
}

// With at most eight live columns, half of the sums stay as they are.
// CHECK-LABEL:   @edge
// CHECK:         %[[IS_WIDE:.*]] = arith.cmpi sgt, %{{.*}}, %c8
// CHECK-NEXT:    scf.if %[[IS_WIDE]]
// CHECK-NEXT:      scf.for
// CHECK-COUNT-8:   wgmma.mma {{.*}} : vector<8xf32>
// CHECK:         } else {
// CHECK-COUNT-8:   wgmma.mma {{.*}} : vector<4xf32>
// CHECK:           vector.shuffle %{{.*}} [4, 5, 6, 7]
nvtile.kernel @edge [] #nvfp4.schedule<target = "sm_90a", column_step = 8> with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %acc = "test.input"() : () -> !acc
    %at, %live, %i:3 = "test.inputs"() : () -> (i32, index, index, index, index)
    %x = nvtile.view %at : !x
    %sx = nvtile.view %at : !sx
    %y = nvtile.view %at : !y
    %sum = scf.for %k = %i#0 to %i#1 step %i#2 iter_args(%part = %acc) -> !acc {
      %wx = nvtile.convert %x scale %sx : !x, !sx -> !w
      %next = nvtile.mma %part, %wx, %y columns %live : !acc, !w, !y
      scf.yield %next : !acc
    }
    "test.use"(%sum) : (!acc) -> ()
  }
}

// Two products share each fence and each wait.
// CHECK-LABEL:   @gated
// CHECK:         wgmma.fence
// CHECK-COUNT-4: wgmma.mma %
// CHECK-NEXT:    wgmma.commit pending {{[1-9]}}
// CHECK:         wgmma.commit pending 0
// CHECK-NOT:     wgmma.mma
nvtile.kernel @gated [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %acc:2, %at:2 = "test.inputs"() : () -> (!acc, !acc, i32, i32)
    %g = nvtile.view %at#0 : !x
    %u = nvtile.view %at#1 : !x
    %s = nvtile.view %at#0 : !sx
    %y = nvtile.view %at#0 : !y
    %wg = nvtile.convert %g scale %s : !x, !sx -> !w
    %gate = nvtile.mma %acc#0, %wg, %y : !acc, !w, !y
    %wu = nvtile.convert %u scale %s : !x, !sx -> !w
    %up = nvtile.mma %acc#1, %wu, %y : !acc, !w, !y
    "test.use"(%gate, %up) : (!acc, !acc) -> ()
  }
}

// Thread 37 has row 13 of both halves. Its scales are those of row 77 in the atom.
// CHECK-LABEL: @half_blocks
// CHECK:       %[[ACCS:.*]]:2 = "test.inputs"
// CHECK:       vector.shuffle %[[ACCS]]#0, %[[ACCS]]#1 [0, 1, 4, 5, 2, 3, 6, 7]
// CHECK:       nvtile.shared.load %c880_i32 : vector<4xi32>
// CHECK:       nvtile.shared.load %c218_i32 : i16
// CHECK:       nvtile.shared.load %c4976_i32 : vector<4xi32>
// CHECK-COUNT-8: wgmma.mma {{.*}} : vector<8xf32>
// CHECK-NOT:   wgmma.mma %
// CHECK:       %[[GATE:.*]] = vector.shuffle %[[SUM:.*]], %[[SUM]] [0, 1, 4, 5]
// CHECK-NEXT:  %[[UP:.*]] = vector.shuffle %[[SUM]], %[[SUM]] [2, 3, 6, 7]
// CHECK-NEXT:  "test.use"(%[[GATE]], %[[UP]])
!half = memref<64x128x!nvtile.value<nvfp4>, 3>
!halfw = tensor<64x128x!nvtile.decoded<f16, quads, exponent = -7>>
!part = vector<4xf32>
nvtile.kernel @half_blocks [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  nvtile.role "mma" warps 0 to 8 {
    %acc:2 = "test.inputs"() : () -> (!part, !part)
    %at = arith.constant 0 : i32
    %after = arith.constant 4096 : i32
    %row = arith.constant 64 : index
    %gate = nvtile.view %at : !half
    %up = nvtile.view %after : !half
    %sx = nvtile.view %at : !sx
    %y = nvtile.view %at : !y
    %wgate = nvtile.convert %gate scale %sx from %row : !half, !sx -> !halfw
    %first = nvtile.mma %acc#0, %wgate, %y : !part, !halfw, !y
    %wup = nvtile.convert %up scale %sx from %row : !half, !sx -> !halfw
    %second = nvtile.mma %acc#1, %wup, %y : !part, !halfw, !y
    "test.use"(%first, %second) : (!part, !part) -> ()
  }
}

// -----

!x = memref<128x128x!nvtile.value<nvfp4>, 3>
!sx = memref<128x8x!nvtile.scale<nvfp4>, 3>
!y = memref<16x128x!nvtile.decoded<f16, quads>, 3>
!w = tensor<128x128x!nvtile.decoded<f16, quads, exponent = -7>>
!acc = tensor<128x16xf32>

nvtile.kernel @no_fragments [] #nvfp4.schedule<target = "sm_90a"> with #wgmma.mma<nvfp4> {
  %acc, %x, %sx, %y = "test.inputs"() : () -> (!acc, !x, !sx, !y)
  %wx = nvtile.convert %x scale %sx : !x, !sx -> !w
  // expected-error @+1 {{expected fragments as accumulator, and buffers to decode and multiply}}
  %sum = nvtile.mma %acc, %wx, %y : !acc, !w, !y
}
