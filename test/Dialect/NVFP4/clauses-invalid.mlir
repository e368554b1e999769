// RUN: nvfp4-opt %s --split-input-file --verify-diagnostics

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @global_scale_type(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %g: memref<bf16>) {
  // expected-error @+1 {{expected rhs multiplier to have f32 elements, but got 'bf16'}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb)
      multiplier(%g : memref<bf16>) outs(%c : !c)
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @global_scale_rank(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %g: memref<1xf32>) {
  // expected-error @+1 {{expected rhs divisor to have rank 0, but got 1}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb)
      divisor(%g : memref<1xf32>) outs(%c : !c)
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @global_scale_on_floats(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %g: memref<f32>) {
  // expected-error @+1 {{expected a global scale on outs only if they are NVFP4 values and scales}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb)
      outs(%c : !c) multiplier(%g : memref<f32>)
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @global_scale_count(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %g: memref<f32>) {
  // expected-error @+1 {{expected rhs to have one multiplier for each of 2 problems, but got 1}}
  nvfp4.grouped_matmul lhs(%a, %sa, %a, %sa : !a, !sa, !a, !sa)
      rhs(%b, %sb, %b, %sb : !b, !sb, !b, !sb) multiplier(%g : memref<f32>)
      outs(%c, %c : !c, !c)
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
func.func @quantized_columns(%a: !a, %sa: !sa, %r: memref<24x32xi8>, %sr: memref<24x4xf8E4M3FN>, %v: memref<5x12xi8>, %s: memref<5x1xf8E4M3FN>) {
  // expected-error @+1 {{a N that is a multiple of 16}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa)
      rhs(%r, %sr : memref<24x32xi8>, memref<24x4xf8E4M3FN>)
      outs(%v, %s : memref<5x12xi8>, memref<5x1xf8E4M3FN>)
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @side_input_size(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %s: memref<5xf32>) {
  // expected-error @+1 {{expected side input 0 to have size 32 (N) in dimension 0, but got 5}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%s[n] : memref<5xf32>) {
  ^bb0(%x: f32, %y: f32):
    nvfp4.yield %x : f32
  }
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @side_input_type(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %s: memref<5xi32>) {
  // expected-error @+1 {{expected side input 0 to have f16, bf16 or f32 elements, but got 'i32'}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%s[m] : memref<5xi32>) {
  ^bb0(%x: f32, %y: i32):
    nvfp4.yield %x : f32
  }
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @unknown_axis(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %s: memref<5xf32>) {
  // expected-error @+2 {{expected the axis 'b', 'm' or 'n', but got 'e'}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%s[e] : memref<5xf32>) {
  ^bb0(%x: f32, %y: f32):
    nvfp4.yield %x : f32
  }
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @repeated_axis(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %s: memref<5x5xf32>) {
  // expected-error @+1 {{expected side input 0 to name each of the output's axes at most once}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%s[m, m] : memref<5x5xf32>) {
  ^bb0(%x: f32, %y: f32):
    nvfp4.yield %x : f32
  }
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @no_batch(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %s: memref<5xf32>) {
  // expected-error @+1 {{expected side input 0 to have only the axes m and n, as there is no batch}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%s[b] : memref<5xf32>) {
  ^bb0(%x: f32, %y: f32):
    nvfp4.yield %x : f32
  }
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @too_many_side_inputs(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %s: memref<f32>) {
  // expected-error @+1 {{expected at most 16 side inputs, but got 17}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[], %s[] :
      memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>, memref<f32>) {
  ^bb0(%x: f32):
    nvfp4.yield %x : f32
  }
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @epilogue_arguments(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %s: memref<5xf16>) {
  // expected-error @+1 {{expected the epilogue to take ('f32', 'f16'): each sum, then an element of each side input, but it takes ('f32')}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue ins(%s[m] : memref<5xf16>) {
  ^bb0(%x: f32):
    nvfp4.yield %x : f32
  }
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @epilogue_op(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c) {
  // expected-error @+4 {{'arith.truncf' op cannot be in an epilogue}}
  nvfp4.matmul lhs(%a, %sa : !a, !sa) rhs(%b, %sb : !b, !sb) outs(%c : !c)
      epilogue {
  ^bb0(%x: f32):
    %y = arith.truncf %x : f32 to f8E4M3FN
    nvfp4.yield %x : f32
  }
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!b = memref<32x32xi8>
!sb = memref<32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @groups_differ(%a: !a, %sa: !sa, %b: !b, %sb: !sb, %c: !c, %s: memref<5xf32>, %t: memref<32xf32>) {
  // expected-error @+1 {{expected side input 0 of group 1 to have the same layout and axes as in group 0}}
  nvfp4.grouped_matmul lhs(%a, %sa, %a, %sa : !a, !sa, !a, !sa)
      rhs(%b, %sb, %b, %sb : !b, !sb, !b, !sb) outs(%c, %c : !c, !c)
      epilogue ins(%s[m], %t[n] : memref<5xf32>, memref<32xf32>) {
  ^bb0(%x: f32, %y: f32):
    nvfp4.yield %x : f32
  }
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!w = memref<3x32x32xi8>
!sw = memref<3x32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @offsets_size(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %c: !c, %o: memref<3xi32>) {
  // expected-error @+1 {{expected offsets to have size 4 (E + 1) in dimension 0, but got 3}}
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !w, !sw)
      offsets(%o : memref<3xi32>) outs(%c : !c)
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!w = memref<3x32x32xi8>
!sw = memref<3x32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @offsets_type(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %c: !c, %o: memref<4xi64>) {
  // expected-error @+1 {{expected offsets to have i32 elements, but got 'i64'}}
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !w, !sw)
      offsets(%o : memref<4xi64>) outs(%c : !c)
  return
}

// -----

!a = memref<5x32xi8>
!sa = memref<5x4xf8E4M3FN>
!w = memref<3x32x32xi8>
!sw = memref<3x32x4xf8E4M3FN>
!c = memref<5x32xf16>
func.func @scale_offsets_layout(%a: !a, %sa: !sa, %w: !w, %sw: !sw, %c: !c, %o: memref<4xi32>, %so: memref<3xi32>) {
  // expected-error @+1 {{expected lhs scales to have rank 5, but got 2}}
  nvfp4.ragged_matmul lhs(%a, %sa : !a, !sa) rhs(%w, %sw : !w, !sw)
      offsets(%o : memref<4xi32>) scale_offsets(%so : memref<3xi32>)
      outs(%c : !c)
  return
}
