module {
  func.func @expand(%arg0: memref<?x32xi8>, %arg1: memref<?x4xf8E4M3FN>, %arg2: memref<?x64xf16>) {
    nvfp4.dequantize ins(%arg0, %arg1 : memref<?x32xi8>, memref<?x4xf8E4M3FN>) outs(%arg2 : memref<?x64xf16>)
    return
  }
}

