// RUN: %opt --nvfp4-select-schedule=target=sm_90a %s | FileCheck %s

!x = memref<256x2048xi8>
!sx = memref<2x64x32x4x4xf8E4M3FN>
!w = memref<4096x2048xi8>
!sw = memref<32x64x32x4x4xf8E4M3FN>
!packed = memref<256x2048xi8>

// Tiles of 128 rows would leave half of the SMs idle, or need K split.
// CHECK-LABEL: @floats
// CHECK:       tile = [64, {{.*}} split_k = 1,
func.func @floats(%x: !x, %sx: !sx, %w: !w, %sw: !sw, %out: memref<256x4096xf16>) {
  nvfp4.gated_matmul lhs(%x, %sx : !x, !sx) gate(%w, %sw : !w, !sw) up(%w, %sw : !w, !sw)
      outs(%out : memref<256x4096xf16>)
  return
}

// With 64, no warp would have all 16 results that share a scale.
// CHECK-LABEL: @quantized
// CHECK:       tile = [128,
func.func @quantized(%x: !x, %sx: !sx, %w: !w, %sw: !sw, %out: !packed, %scales: !sx) {
  nvfp4.gated_matmul lhs(%x, %sx : !x, !sx) gate(%w, %sw : !w, !sw) up(%w, %sw : !w, !sw)
      outs(%out, %scales : !packed, !sx)
  return
}

// -----

#s = #nvfp4.schedule<target = "sm_90a", tile = [64, 16, 128]>
!v = memref<?x?xi8>
!s = memref<?x?x32x4x4xf8E4M3FN>
func.func @given(%x: !v, %sx: !s, %out: !v, %scales: !s) {
  // expected-error @+1 {{expected the tile's M to be at least 128 for an NVFP4 output, but got 64}}
  nvfp4.gated_matmul lhs(%x, %sx : !v, !s) gate(%x, %sx : !v, !s) up(%x, %sx : !v, !s)
      outs(%out, %scales : !v, !s) {schedule = #s}
  return
}
