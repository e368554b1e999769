module {
  func.func @on_a_stream(%arg0: memref<8x64xf4E2M1FN>, %arg1: memref<8x4xf8E4M3FN>, %arg2: memref<8x32xi8>, %arg3: memref<1x1x32x4x4xf8E4M3FN>, %arg4: memref<8x64xf32>, %arg5: memref<8x8xf32>, %arg6: i64, %arg7: memref<4096xi8>) {
    nvfp4.pack ins(%arg0 : memref<8x64xf4E2M1FN>) outs(%arg2 : memref<8x32xi8>) stream(%arg6)
    nvfp4.unpack ins(%arg2 : memref<8x32xi8>) outs(%arg0 : memref<8x64xf4E2M1FN>) stream(%arg6)
    nvfp4.block_scales ins(%arg1 : memref<8x4xf8E4M3FN>) outs(%arg3 : memref<1x1x32x4x4xf8E4M3FN>) stream(%arg6)
    nvfp4.dequantize ins(%arg2, %arg3 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) outs(%arg4 : memref<8x64xf32>) stream(%arg6)
    nvfp4.matmul lhs(%arg2, %arg3 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) rhs(%arg2, %arg3 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) outs(%arg5 : memref<8x8xf32>) stream(%arg6) workspace(%arg7 : memref<4096xi8>)
    nvfp4.gated_matmul lhs(%arg2, %arg3 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) gate(%arg2, %arg3 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) up(%arg2, %arg3 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) outs(%arg5 : memref<8x8xf32>) stream(%arg6) workspace(%arg7 : memref<4096xi8>)
    nvfp4.grouped_matmul lhs(%arg2, %arg3 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) rhs(%arg2, %arg3 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) outs(%arg5 : memref<8x8xf32>) workspace(%arg7 : memref<4096xi8>)
    return
  }
  func.func @experts(%arg0: memref<8x64xf32>, %arg1: memref<8x32xi8>, %arg2: memref<1x1x32x4x4xf8E4M3FN>, %arg3: memref<2x8x32xi8>, %arg4: memref<2x1x1x32x4x4xf8E4M3FN>, %arg5: memref<3xi32>, %arg6: memref<8x8xf32>, %arg7: i64, %arg8: memref<65536xi8>) {
    nvfp4.quantize ins(%arg0 : memref<8x64xf32>) outs(%arg1, %arg2 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) stream(%arg7)
    nvfp4.ragged_matmul lhs(%arg1, %arg2 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) rhs(%arg3, %arg4 : memref<2x8x32xi8>, memref<2x1x1x32x4x4xf8E4M3FN>) offsets(%arg5 : memref<3xi32>) outs(%arg6 : memref<8x8xf32>) stream(%arg7) workspace(%arg8 : memref<65536xi8>)
    nvfp4.ragged_gated_matmul lhs(%arg1, %arg2 : memref<8x32xi8>, memref<1x1x32x4x4xf8E4M3FN>) gate(%arg3, %arg4 : memref<2x8x32xi8>, memref<2x1x1x32x4x4xf8E4M3FN>) up(%arg3, %arg4 : memref<2x8x32xi8>, memref<2x1x1x32x4x4xf8E4M3FN>) offsets(%arg5 : memref<3xi32>) outs(%arg6 : memref<8x8xf32>) stream(%arg7) workspace(%arg8 : memref<65536xi8>)
    return
  }
}

