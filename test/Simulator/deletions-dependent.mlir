// As deletions-dense.test, for a matmul that reads what the launch before it
// writes. Its loads must wait for that launch.

// RUN: %python %S/Inputs/delete_each.py %s | FileCheck %s
// CHECK: griddepcontrol.wait{{.*}}: race

func.func @chain(%a: memref<384x656xi8>, %rows: memref<384x82xf8E4M3FN>,
                 %sa: memref<3x21x32x4x4xf8E4M3FN>, %b: memref<128x656xi8>,
                 %sb: memref<1x21x32x4x4xf8E4M3FN>, %c: memref<384x128xf16>) {
  nvfp4.block_scales ins(%rows : memref<384x82xf8E4M3FN>)
                     outs(%sa : memref<3x21x32x4x4xf8E4M3FN>)
  nvfp4.matmul lhs(%a, %sa : memref<384x656xi8>, memref<3x21x32x4x4xf8E4M3FN>)
               rhs(%b, %sb : memref<128x656xi8>, memref<1x21x32x4x4xf8E4M3FN>)
               outs(%c : memref<384x128xf16>)
               {schedule = #nvfp4.schedule<target = "sm_100a", tile = [128, 128, 256],
                                           stages = 2, ctas = 1>}
  return
}
