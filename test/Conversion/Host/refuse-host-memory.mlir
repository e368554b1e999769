// RUN: nvfp4-opt --nvfp4-refuse-host-memory --split-input-file --verify-diagnostics %s

!values = memref<8x64xi8>
!scales = memref<1x2x32x4x4xf8E4M3FN>
!out = memref<8x8xf16>

func.func private @callee(%a: !values, %s: !scales, %c: !out) {
  // expected-error @+1 {{expected operands in device memory, but one comes from 'memref.alloc'}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%c : !out)
  return
}

func.func private @make() -> memref<64xf16> {
  // expected-note @+1 {{this is host memory}}
  %flat = memref.alloc() : memref<64xf16>
  return %flat : memref<64xf16>
}

func.func @through_calls_views_and_branches(%a: !values, %s: !scales, %c: !out, %if: i1) {
  %flat = call @make() : () -> memref<64xf16>
  %host = memref.expand_shape %flat [[0, 1]] output_shape [8, 8] : memref<64xf16> into !out
  %either = scf.if %if -> !out {
    scf.yield %c : !out
  } else {
    scf.yield %host : !out
  }
  call @callee(%a, %s, %either) : (!values, !scales, !out) -> ()
  return
}

// -----

!values = memref<8x64xi8>
!scales = memref<1x2x32x4x4xf8E4M3FN>
!out = memref<8x8xf16>

func.func private @upload(!values) -> !values

// Host memory that stays on the host is none of our business.
func.func @staged(%s: !scales) {
  %host = memref.alloc() : !values
  %a = call @upload(%host) : (!values) -> !values
  %c = gpu.alloc() : !out
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%c : !out)
  return
}
