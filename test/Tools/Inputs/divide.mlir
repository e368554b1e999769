func.func @divide(%packed: memref<8xi8>, %parts: index, %values: memref<16xf4E2M1FN>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %times = arith.divui %one, %parts : index
  scf.for %i = %zero to %times step %one {
    nvfp4.unpack ins(%packed : memref<8xi8>) outs(%values : memref<16xf4E2M1FN>)
  }
  return
}
