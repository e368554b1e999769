// RUN: %opt --nvtile-expand-tmem-reads %s | %in_thread(70) | %fold | FileCheck %s

!acc = memref<128x128xf32, 6>

// Thread 70's warp starts at lane 64: 64 << 16 | 32. Both reads share one wait.
// CHECK-LABEL: @tensor_memory
// CHECK:       tcgen05.load %c4194336_i32 : vector<16xf32>
// CHECK-NEXT:  tcgen05.load %c4194464_i32 : vector<16xf32>
// CHECK-NEXT:  tcgen05.wait
// CHECK-NEXT:  "test.use"
nvtile.kernel @tensor_memory [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %column = arith.constant 32 : index
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %gate = nvtile.view %c0 : !acc
  %up = nvtile.view %c128 : !acc
  %x = nvtile.read_chunk %gate[%column] : !acc -> vector<16xf32>
  %y = nvtile.read_chunk %up[%column] : !acc -> vector<16xf32>
  "test.use"(%x, %y) : (vector<16xf32>, vector<16xf32>) -> ()
}

// -----

nvtile.kernel @no_address [] #nvfp4.schedule<target = "sm_100a"> with #tcgen05.mma<nvfp4> {
  %acc, %column = "test.inputs"() : () -> (memref<128x128xf32, 6>, index)
  // expected-error @+1 {{expected buffers from 'nvtile.view'}}
  %x = nvtile.read_chunk %acc[%column] : memref<128x128xf32, 6> -> vector<16xf32>
}
