// --check must pass this program, and fail it against each slightly other source.

// RUN: nvfp4-opt %s --lower-to-nvvm -o %t.mlir
// RUN: nvfp4-run %t.mlir --device=sim --check=%s
// DEFINE: %{check} = not nvfp4-run %t.mlir --device=sim --check=- 2>&1 | FileCheck %s

// RUN: sed 's/bias\[n\]/bias[m]/' %s | %{check} --check-prefix=FLOATS
// RUN: sed 's/(%%g: f32, %%u: f32,/(%%u: f32, %%g: f32,/' %s | %{check} --check-prefix=FLOATS
// RUN: sed 's/constant 1.702/constant 1.7/' %s | %{check} --check-prefix=FLOATS
// RUN: sed 's/divisor(%%ku/multiplier(%%ku/' %s | %{check} --check-prefix=FLOATS
// RUN: sed 's/multiplier(%%kg/multiplier(%%ku/' %s | %{check} --check-prefix=FLOATS
// FLOATS: error: f: out0 has {{[0-9][0-9]+}} wrong elements

// The codes of a result that is 0.1% too large are mostly the same.
// RUN: sed 's/constant 3.0 /constant 3.003 /' %s | %{check} --check-prefix=CODES
// CODES: error: f: out1 has {{[0-9][0-9]?}} wrong elements; the first, at {{.*}}, has byte

!v = memref<64x64xi8>
!s = memref<1x2x32x4x4xf8E4M3FN>
!k = memref<f32>
!c = memref<64x64xf32>
!q = memref<64x32xi8>
!qs = memref<1x1x32x4x4xf8E4M3FN>

func.func @f(%a: !v, %wg: !v, %wu: !v, %s: !s, %kg: !k, %ku: !k, %kq: !k, %bias: memref<64xf32>,
             %c: !c, %q: !q, %qs: !qs) {
  nvfp4.gated_matmul lhs(%a, %s : !v, !s) gate(%wg, %s : !v, !s) multiplier(%kg : !k)
      up(%wu, %s : !v, !s) divisor(%ku : !k) outs(%c : !c) epilogue ins(%bias[n] : memref<64xf32>) {
      ^bb0(%g: f32, %u: f32, %shift: f32):
        %one = arith.constant 1.0 : f32
        %slope = arith.constant 1.702 : f32
        %0 = arith.mulf %g, %slope : f32
        %1 = math.exp %0 : f32
        %2 = arith.addf %1, %one : f32
        %3 = arith.addf %u, %shift : f32
        %4 = arith.divf %3, %2 : f32
        nvfp4.yield %4 : f32
      }
  nvfp4.matmul lhs(%wg, %s : !v, !s) rhs(%wu, %s : !v, !s) outs(%q, %qs : !q, !qs) divisor(%kq : !k) epilogue {
  ^bb0(%sum: f32):
    %factor = arith.constant 3.0 : f32
    %0 = arith.mulf %sum, %factor : f32
    nvfp4.yield %0 : f32
  }
  return
}
