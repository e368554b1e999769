module attributes {nvfp4.signatures = {functions = [{arguments = [{name = "values", sizes = ["m"], type = memref<?x32xi8>}, {name = "scales", sizes = ["m"], type = memref<?x4xf8E4M3FN>}, {name = "out", sizes = ["m"], type = memref<?x64xf16>, written}], name = "expand"}], version = 2 : i64}} {
  gpu.module @nvfp4_kernels [#nvvm.target<O = 3, chip = "sm_100a", features = "+ptx88">] {
    llvm.mlir.global external @nvfp4_shared_memory() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
    llvm.func @nvfp4_dequantize(%arg0: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<68 x i8>, nvvm.grid_constant}) attributes {gpu.kernel, nvvm.kernel, nvvm.reqntid = array<i32: 256, 1, 1>} {
      %0 = nvvm.read.ptx.sreg.tid.x : i32
      %1 = llvm.mlir.constant(32 : i32) : i32
      %2 = llvm.udiv %0, %1 : i32
      %3 = llvm.mlir.constant(0 : i32) : i32
      %4 = llvm.mlir.constant(-1 : i32) : i32
      %5 = llvm.mlir.constant(31 : i32) : i32
      %6 = nvvm.shfl.sync  idx %4, %2, %3, %5 : i32 -> i32
      %7 = llvm.mlir.constant(0 : index) : i32
      %8 = llvm.mlir.constant(8 : index) : i32
      %9 = llvm.icmp "ult" %6, %8 : i32
      %10 = llvm.mlir.constant(16 : index) : i32
      %11 = llvm.mlir.constant(24 : index) : i32
      %12 = llvm.mlir.constant(6 : index) : i32
      %13 = llvm.mlir.constant(5 : index) : i32
      %14 = llvm.mlir.constant(3 : index) : i32
      %15 = llvm.mlir.constant(dense<1.280000e+02> : vector<8xf16>) : vector<8xf16>
      %16 = llvm.mlir.constant(dense<1.280000e+02> : vector<2xf16>) : vector<2xf16>
      %17 = llvm.mlir.constant(4 : index) : i32
      %18 = llvm.mlir.constant(2 : index) : i32
      %19 = llvm.mlir.constant(32 : index) : i32
      %20 = llvm.mlir.constant(16 : i64) : i64
      %21 = llvm.mlir.constant(128 : i64) : i64
      %22 = llvm.mlir.constant(64 : i64) : i64
      %23 = llvm.mlir.constant(4 : i64) : i64
      %24 = llvm.mlir.constant(32 : i64) : i64
      %25 = llvm.mlir.constant(0 : i64) : i64
      %26 = llvm.mlir.constant(1 : index) : i32
      %27 = llvm.mlir.constant(7 : index) : i32
      %28 = llvm.mlir.constant(8 : index) : i32
      %29 = llvm.mlir.constant(0 : index) : i32
      llvm.cond_br %9, ^bb1, ^bb19
    ^bb1:  // pred: ^bb0
      %30 = llvm.getelementptr %arg0[%11] : (!llvm.ptr, i32) -> !llvm.ptr, i8
      %31 = llvm.load %30 : !llvm.ptr -> i32
      %32 = llvm.add %31, %27 : i32
      %33 = llvm.udiv %32, %28 : i32
      nvvm.griddepcontrol  launch_dependents
      nvvm.griddepcontrol  wait
      %34 = llvm.getelementptr %arg0[%29] : (!llvm.ptr, i32) -> !llvm.ptr, i8
      %35 = llvm.load %34 : !llvm.ptr -> !llvm.ptr<1>
      %36 = llvm.ptrtoint %35 : !llvm.ptr<1> to i64
      %37 = llvm.or %36, %24 : i64
      %38 = llvm.urem %37, %23 : i64
      %39 = llvm.icmp "eq" %38, %25 : i64
      %40 = llvm.getelementptr %arg0[%10] : (!llvm.ptr, i32) -> !llvm.ptr, i8
      %41 = llvm.load %40 : !llvm.ptr -> !llvm.ptr<1>
      %42 = llvm.ptrtoint %41 : !llvm.ptr<1> to i64
      %43 = llvm.or %42, %21 : i64
      %44 = llvm.urem %43, %20 : i64
      %45 = llvm.icmp "eq" %44, %25 : i64
      %46 = llvm.and %39, %45 : i1
      llvm.cond_br %46, ^bb2, ^bb10
    ^bb2:  // pred: ^bb1
      %47 = llvm.zext %33 : i32 to i64
      %48 = nvvm.read.ptx.sreg.ctaid.x : i32
      %49 = llvm.mul %48, %28 : i32
      %50 = nvvm.read.ptx.sreg.tid.x : i32
      %51 = llvm.udiv %50, %19 : i32
      %52 = llvm.add %49, %51 : i32
      %53 = llvm.zext %52 : i32 to i64
      %54 = nvvm.read.ptx.sreg.nctaid.x : i32
      %55 = llvm.mul %54, %28 : i32
      %56 = llvm.zext %55 : i32 to i64
      %57 = llvm.urem %50, %19 : i32
      %58 = llvm.udiv %57, %28 : i32
      %59 = llvm.urem %57, %28 : i32
      %60 = llvm.mul %58, %18 : i32
      %61 = llvm.icmp "slt" %59, %28 : i32
      llvm.br ^bb3(%53 : i64)
    ^bb3(%62: i64):  // 2 preds: ^bb2, ^bb8
      %63 = llvm.icmp "slt" %62, %47 : i64
      llvm.cond_br %63, ^bb4, ^bb9
    ^bb4:  // pred: ^bb3
      %64 = llvm.trunc %62 : i64 to i32
      %65 = llvm.mul %64, %28 : i32
      %66 = llvm.add %65, %60 : i32
      %67 = llvm.icmp "slt" %66, %31 : i32
      %68 = llvm.and %61, %67 : i1
      llvm.cond_br %68, ^bb5, ^bb8
    ^bb5:  // pred: ^bb4
      %69 = llvm.sub %31, %26 : i32
      %70 = llvm.intr.smin(%66, %69) : (i32, i32) -> i32
      %71 = llvm.udiv %59, %18 : i32
      %72 = llvm.mul %59, %17 : i32
      %73 = llvm.zext %70 : i32 to i64
      %74 = llvm.mul %73, %24 : i64
      %75 = llvm.zext %72 : i32 to i64
      %76 = llvm.add %74, %75 : i64
      %77 = llvm.getelementptr %35[%76] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %78 = llvm.load %77 {alignment = 4 : i64} : !llvm.ptr<1> -> vector<4xi8>
      %79 = llvm.mul %73, %23 : i64
      %80 = llvm.zext %71 : i32 to i64
      %81 = llvm.add %79, %80 : i64
      %82 = llvm.getelementptr %arg0[%28] : (!llvm.ptr, i32) -> !llvm.ptr, i8
      %83 = llvm.load %82 : !llvm.ptr -> !llvm.ptr<1>
      %84 = llvm.getelementptr %83[%81] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %85 = llvm.load %84 : !llvm.ptr<1> -> i8
      %86 = llvm.add %66, %26 : i32
      %87 = llvm.intr.smin(%86, %69) : (i32, i32) -> i32
      %88 = llvm.zext %87 : i32 to i64
      %89 = llvm.mul %88, %24 : i64
      %90 = llvm.add %89, %75 : i64
      %91 = llvm.getelementptr %35[%90] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %92 = llvm.load %91 {alignment = 4 : i64} : !llvm.ptr<1> -> vector<4xi8>
      %93 = llvm.mul %88, %23 : i64
      %94 = llvm.add %93, %80 : i64
      %95 = llvm.getelementptr %83[%94] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %96 = llvm.load %95 : !llvm.ptr<1> -> i8
      %97 = llvm.bitcast %78 : vector<4xi8> to i32
      %98 = llvm.zext %85 : i8 to i16
      %99 = llvm.bitcast %98 : i16 to vector<2xi8>
      %100 = nvvm.convert.f8x2.to.f16x2 %99 : vector<2xi8>(f8E4M3FN) -> vector<2xf16>
      %101 = llvm.fmul %100, %16 : vector<2xf16>
      %102 = llvm.shufflevector %101, %101 [0, 0, 0, 0, 0, 0, 0, 0] : vector<2xf16> 
      %103 = llvm.mlir.constant(4 : i32) : i32
      %104 = llvm.shl %97, %103 : i32
      %105 = llvm.mlir.constant(1 : i32) : i32
      %106 = llvm.shl %97, %105 : i32
      %107 = llvm.inline_asm "lop3.b32 $0, $1, $2, 0x80808080, 0xE4;", "=r,r,r" %104, %106 : (i32, i32) -> i32
      %108 = llvm.mlir.constant(3 : i32) : i32
      %109 = llvm.lshr %97, %108 : i32
      %110 = llvm.inline_asm "lop3.b32 $0, $1, $2, 0x80808080, 0xE4;", "=r,r,r" %97, %109 : (i32, i32) -> i32
      %111 = llvm.mlir.constant(8 : i32) : i32
      %112 = llvm.shl %107, %111 : i32
      %113 = llvm.mlir.constant(8 : i32) : i32
      %114 = llvm.shl %110, %113 : i32
      %115 = llvm.mlir.constant(-1912566272 : i32) : i32
      %116 = llvm.and %112, %115 : i32
      %117 = llvm.mlir.constant(-1912566272 : i32) : i32
      %118 = llvm.and %114, %117 : i32
      %119 = llvm.mlir.constant(-1912566272 : i32) : i32
      %120 = llvm.and %107, %119 : i32
      %121 = llvm.mlir.constant(-1912566272 : i32) : i32
      %122 = llvm.and %110, %121 : i32
      %123 = llvm.mlir.poison : vector<4xi32>
      %124 = llvm.mlir.constant(0 : i32) : i32
      %125 = llvm.insertelement %116, %123[%124 : i32] : vector<4xi32>
      %126 = llvm.mlir.constant(1 : i32) : i32
      %127 = llvm.insertelement %118, %125[%126 : i32] : vector<4xi32>
      %128 = llvm.mlir.constant(2 : i32) : i32
      %129 = llvm.insertelement %120, %127[%128 : i32] : vector<4xi32>
      %130 = llvm.mlir.constant(3 : i32) : i32
      %131 = llvm.insertelement %122, %129[%130 : i32] : vector<4xi32>
      %132 = llvm.bitcast %131 : vector<4xi32> to vector<8xf16>
      %133 = llvm.fmul %132, %102 : vector<8xf16>
      %134 = llvm.fmul %133, %15 : vector<8xf16>
      %135 = llvm.shufflevector %134, %134 [0, 2, 4, 6, 1, 3, 5, 7] : vector<8xf16> 
      %136 = llvm.mul %59, %28 : i32
      %137 = llvm.zext %66 : i32 to i64
      %138 = llvm.mul %137, %22 : i64
      %139 = llvm.zext %136 : i32 to i64
      %140 = llvm.add %138, %139 : i64
      %141 = llvm.getelementptr %41[%140] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %135, %141 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<1>
      %142 = llvm.icmp "slt" %86, %31 : i32
      llvm.cond_br %142, ^bb6, ^bb7
    ^bb6:  // pred: ^bb5
      %143 = llvm.bitcast %92 : vector<4xi8> to i32
      %144 = llvm.zext %96 : i8 to i16
      %145 = llvm.bitcast %144 : i16 to vector<2xi8>
      %146 = nvvm.convert.f8x2.to.f16x2 %145 : vector<2xi8>(f8E4M3FN) -> vector<2xf16>
      %147 = llvm.fmul %146, %16 : vector<2xf16>
      %148 = llvm.shufflevector %147, %147 [0, 0, 0, 0, 0, 0, 0, 0] : vector<2xf16> 
      %149 = llvm.mlir.constant(4 : i32) : i32
      %150 = llvm.shl %143, %149 : i32
      %151 = llvm.mlir.constant(1 : i32) : i32
      %152 = llvm.shl %143, %151 : i32
      %153 = llvm.inline_asm "lop3.b32 $0, $1, $2, 0x80808080, 0xE4;", "=r,r,r" %150, %152 : (i32, i32) -> i32
      %154 = llvm.mlir.constant(3 : i32) : i32
      %155 = llvm.lshr %143, %154 : i32
      %156 = llvm.inline_asm "lop3.b32 $0, $1, $2, 0x80808080, 0xE4;", "=r,r,r" %143, %155 : (i32, i32) -> i32
      %157 = llvm.mlir.constant(8 : i32) : i32
      %158 = llvm.shl %153, %157 : i32
      %159 = llvm.mlir.constant(8 : i32) : i32
      %160 = llvm.shl %156, %159 : i32
      %161 = llvm.mlir.constant(-1912566272 : i32) : i32
      %162 = llvm.and %158, %161 : i32
      %163 = llvm.mlir.constant(-1912566272 : i32) : i32
      %164 = llvm.and %160, %163 : i32
      %165 = llvm.mlir.constant(-1912566272 : i32) : i32
      %166 = llvm.and %153, %165 : i32
      %167 = llvm.mlir.constant(-1912566272 : i32) : i32
      %168 = llvm.and %156, %167 : i32
      %169 = llvm.mlir.poison : vector<4xi32>
      %170 = llvm.mlir.constant(0 : i32) : i32
      %171 = llvm.insertelement %162, %169[%170 : i32] : vector<4xi32>
      %172 = llvm.mlir.constant(1 : i32) : i32
      %173 = llvm.insertelement %164, %171[%172 : i32] : vector<4xi32>
      %174 = llvm.mlir.constant(2 : i32) : i32
      %175 = llvm.insertelement %166, %173[%174 : i32] : vector<4xi32>
      %176 = llvm.mlir.constant(3 : i32) : i32
      %177 = llvm.insertelement %168, %175[%176 : i32] : vector<4xi32>
      %178 = llvm.bitcast %177 : vector<4xi32> to vector<8xf16>
      %179 = llvm.fmul %178, %148 : vector<8xf16>
      %180 = llvm.fmul %179, %15 : vector<8xf16>
      %181 = llvm.shufflevector %180, %180 [0, 2, 4, 6, 1, 3, 5, 7] : vector<8xf16> 
      %182 = llvm.zext %86 : i32 to i64
      %183 = llvm.mul %182, %22 : i64
      %184 = llvm.add %183, %139 : i64
      %185 = llvm.getelementptr %41[%184] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %181, %185 {alignment = 16 : i64} : vector<8xf16>, !llvm.ptr<1>
      llvm.br ^bb7
    ^bb7:  // 2 preds: ^bb5, ^bb6
      llvm.br ^bb8
    ^bb8:  // 2 preds: ^bb4, ^bb7
      %186 = llvm.add %62, %56 : i64
      llvm.br ^bb3(%186 : i64)
    ^bb9:  // pred: ^bb3
      llvm.br ^bb18
    ^bb10:  // pred: ^bb1
      %187 = llvm.zext %33 : i32 to i64
      %188 = nvvm.read.ptx.sreg.ctaid.x : i32
      %189 = llvm.mul %188, %28 : i32
      %190 = nvvm.read.ptx.sreg.tid.x : i32
      %191 = llvm.udiv %190, %19 : i32
      %192 = llvm.add %189, %191 : i32
      %193 = llvm.zext %192 : i32 to i64
      %194 = nvvm.read.ptx.sreg.nctaid.x : i32
      %195 = llvm.mul %194, %28 : i32
      %196 = llvm.zext %195 : i32 to i64
      %197 = llvm.urem %190, %19 : i32
      %198 = llvm.udiv %197, %28 : i32
      %199 = llvm.urem %197, %28 : i32
      %200 = llvm.mul %198, %18 : i32
      %201 = llvm.icmp "slt" %199, %28 : i32
      llvm.br ^bb11(%193 : i64)
    ^bb11(%202: i64):  // 2 preds: ^bb10, ^bb16
      %203 = llvm.icmp "slt" %202, %187 : i64
      llvm.cond_br %203, ^bb12, ^bb17
    ^bb12:  // pred: ^bb11
      %204 = llvm.trunc %202 : i64 to i32
      %205 = llvm.mul %204, %28 : i32
      %206 = llvm.add %205, %200 : i32
      %207 = llvm.icmp "slt" %206, %31 : i32
      %208 = llvm.and %201, %207 : i1
      llvm.cond_br %208, ^bb13, ^bb16
    ^bb13:  // pred: ^bb12
      %209 = llvm.sub %31, %26 : i32
      %210 = llvm.intr.smin(%206, %209) : (i32, i32) -> i32
      %211 = llvm.udiv %199, %18 : i32
      %212 = llvm.mul %199, %17 : i32
      %213 = llvm.zext %210 : i32 to i64
      %214 = llvm.mul %213, %24 : i64
      %215 = llvm.zext %212 : i32 to i64
      %216 = llvm.add %214, %215 : i64
      %217 = llvm.getelementptr %35[%216] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %218 = llvm.load %217 : !llvm.ptr<1> -> i8
      %219 = llvm.add %212, %26 : i32
      %220 = llvm.zext %219 : i32 to i64
      %221 = llvm.add %214, %220 : i64
      %222 = llvm.getelementptr %35[%221] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %223 = llvm.load %222 : !llvm.ptr<1> -> i8
      %224 = llvm.add %212, %18 : i32
      %225 = llvm.zext %224 : i32 to i64
      %226 = llvm.add %214, %225 : i64
      %227 = llvm.getelementptr %35[%226] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %228 = llvm.load %227 : !llvm.ptr<1> -> i8
      %229 = llvm.add %212, %14 : i32
      %230 = llvm.zext %229 : i32 to i64
      %231 = llvm.add %214, %230 : i64
      %232 = llvm.getelementptr %35[%231] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %233 = llvm.load %232 : !llvm.ptr<1> -> i8
      %234 = llvm.mlir.poison : vector<4xi8>
      %235 = llvm.mlir.constant(0 : i32) : i32
      %236 = llvm.insertelement %218, %234[%235 : i32] : vector<4xi8>
      %237 = llvm.mlir.constant(1 : i32) : i32
      %238 = llvm.insertelement %223, %236[%237 : i32] : vector<4xi8>
      %239 = llvm.mlir.constant(2 : i32) : i32
      %240 = llvm.insertelement %228, %238[%239 : i32] : vector<4xi8>
      %241 = llvm.mlir.constant(3 : i32) : i32
      %242 = llvm.insertelement %233, %240[%241 : i32] : vector<4xi8>
      %243 = llvm.mul %213, %23 : i64
      %244 = llvm.zext %211 : i32 to i64
      %245 = llvm.add %243, %244 : i64
      %246 = llvm.getelementptr %arg0[%28] : (!llvm.ptr, i32) -> !llvm.ptr, i8
      %247 = llvm.load %246 : !llvm.ptr -> !llvm.ptr<1>
      %248 = llvm.getelementptr %247[%245] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %249 = llvm.load %248 : !llvm.ptr<1> -> i8
      %250 = llvm.add %206, %26 : i32
      %251 = llvm.intr.smin(%250, %209) : (i32, i32) -> i32
      %252 = llvm.zext %251 : i32 to i64
      %253 = llvm.mul %252, %24 : i64
      %254 = llvm.add %253, %215 : i64
      %255 = llvm.getelementptr %35[%254] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %256 = llvm.load %255 : !llvm.ptr<1> -> i8
      %257 = llvm.add %253, %220 : i64
      %258 = llvm.getelementptr %35[%257] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %259 = llvm.load %258 : !llvm.ptr<1> -> i8
      %260 = llvm.add %253, %225 : i64
      %261 = llvm.getelementptr %35[%260] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %262 = llvm.load %261 : !llvm.ptr<1> -> i8
      %263 = llvm.add %253, %230 : i64
      %264 = llvm.getelementptr %35[%263] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %265 = llvm.load %264 : !llvm.ptr<1> -> i8
      %266 = llvm.mlir.poison : vector<4xi8>
      %267 = llvm.mlir.constant(0 : i32) : i32
      %268 = llvm.insertelement %256, %266[%267 : i32] : vector<4xi8>
      %269 = llvm.mlir.constant(1 : i32) : i32
      %270 = llvm.insertelement %259, %268[%269 : i32] : vector<4xi8>
      %271 = llvm.mlir.constant(2 : i32) : i32
      %272 = llvm.insertelement %262, %270[%271 : i32] : vector<4xi8>
      %273 = llvm.mlir.constant(3 : i32) : i32
      %274 = llvm.insertelement %265, %272[%273 : i32] : vector<4xi8>
      %275 = llvm.mul %252, %23 : i64
      %276 = llvm.add %275, %244 : i64
      %277 = llvm.getelementptr %247[%276] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
      %278 = llvm.load %277 : !llvm.ptr<1> -> i8
      %279 = llvm.bitcast %242 : vector<4xi8> to i32
      %280 = llvm.zext %249 : i8 to i16
      %281 = llvm.bitcast %280 : i16 to vector<2xi8>
      %282 = nvvm.convert.f8x2.to.f16x2 %281 : vector<2xi8>(f8E4M3FN) -> vector<2xf16>
      %283 = llvm.fmul %282, %16 : vector<2xf16>
      %284 = llvm.shufflevector %283, %283 [0, 0, 0, 0, 0, 0, 0, 0] : vector<2xf16> 
      %285 = llvm.mlir.constant(4 : i32) : i32
      %286 = llvm.shl %279, %285 : i32
      %287 = llvm.mlir.constant(1 : i32) : i32
      %288 = llvm.shl %279, %287 : i32
      %289 = llvm.inline_asm "lop3.b32 $0, $1, $2, 0x80808080, 0xE4;", "=r,r,r" %286, %288 : (i32, i32) -> i32
      %290 = llvm.mlir.constant(3 : i32) : i32
      %291 = llvm.lshr %279, %290 : i32
      %292 = llvm.inline_asm "lop3.b32 $0, $1, $2, 0x80808080, 0xE4;", "=r,r,r" %279, %291 : (i32, i32) -> i32
      %293 = llvm.mlir.constant(8 : i32) : i32
      %294 = llvm.shl %289, %293 : i32
      %295 = llvm.mlir.constant(8 : i32) : i32
      %296 = llvm.shl %292, %295 : i32
      %297 = llvm.mlir.constant(-1912566272 : i32) : i32
      %298 = llvm.and %294, %297 : i32
      %299 = llvm.mlir.constant(-1912566272 : i32) : i32
      %300 = llvm.and %296, %299 : i32
      %301 = llvm.mlir.constant(-1912566272 : i32) : i32
      %302 = llvm.and %289, %301 : i32
      %303 = llvm.mlir.constant(-1912566272 : i32) : i32
      %304 = llvm.and %292, %303 : i32
      %305 = llvm.mlir.poison : vector<4xi32>
      %306 = llvm.mlir.constant(0 : i32) : i32
      %307 = llvm.insertelement %298, %305[%306 : i32] : vector<4xi32>
      %308 = llvm.mlir.constant(1 : i32) : i32
      %309 = llvm.insertelement %300, %307[%308 : i32] : vector<4xi32>
      %310 = llvm.mlir.constant(2 : i32) : i32
      %311 = llvm.insertelement %302, %309[%310 : i32] : vector<4xi32>
      %312 = llvm.mlir.constant(3 : i32) : i32
      %313 = llvm.insertelement %304, %311[%312 : i32] : vector<4xi32>
      %314 = llvm.bitcast %313 : vector<4xi32> to vector<8xf16>
      %315 = llvm.fmul %314, %284 : vector<8xf16>
      %316 = llvm.fmul %315, %15 : vector<8xf16>
      %317 = llvm.shufflevector %316, %316 [0, 2, 4, 6, 1, 3, 5, 7] : vector<8xf16> 
      %318 = llvm.mul %199, %28 : i32
      %319 = llvm.mlir.constant(0 : i32) : i32
      %320 = llvm.extractelement %317[%319 : i32] : vector<8xf16>
      %321 = llvm.mlir.constant(1 : i32) : i32
      %322 = llvm.extractelement %317[%321 : i32] : vector<8xf16>
      %323 = llvm.mlir.constant(2 : i32) : i32
      %324 = llvm.extractelement %317[%323 : i32] : vector<8xf16>
      %325 = llvm.mlir.constant(3 : i32) : i32
      %326 = llvm.extractelement %317[%325 : i32] : vector<8xf16>
      %327 = llvm.mlir.constant(4 : i32) : i32
      %328 = llvm.extractelement %317[%327 : i32] : vector<8xf16>
      %329 = llvm.mlir.constant(5 : i32) : i32
      %330 = llvm.extractelement %317[%329 : i32] : vector<8xf16>
      %331 = llvm.mlir.constant(6 : i32) : i32
      %332 = llvm.extractelement %317[%331 : i32] : vector<8xf16>
      %333 = llvm.mlir.constant(7 : i32) : i32
      %334 = llvm.extractelement %317[%333 : i32] : vector<8xf16>
      %335 = llvm.zext %206 : i32 to i64
      %336 = llvm.mul %335, %22 : i64
      %337 = llvm.zext %318 : i32 to i64
      %338 = llvm.add %336, %337 : i64
      %339 = llvm.getelementptr %41[%338] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %320, %339 : f16, !llvm.ptr<1>
      %340 = llvm.add %318, %26 : i32
      %341 = llvm.zext %340 : i32 to i64
      %342 = llvm.add %336, %341 : i64
      %343 = llvm.getelementptr %41[%342] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %322, %343 : f16, !llvm.ptr<1>
      %344 = llvm.add %318, %18 : i32
      %345 = llvm.zext %344 : i32 to i64
      %346 = llvm.add %336, %345 : i64
      %347 = llvm.getelementptr %41[%346] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %324, %347 : f16, !llvm.ptr<1>
      %348 = llvm.add %318, %14 : i32
      %349 = llvm.zext %348 : i32 to i64
      %350 = llvm.add %336, %349 : i64
      %351 = llvm.getelementptr %41[%350] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %326, %351 : f16, !llvm.ptr<1>
      %352 = llvm.add %318, %17 : i32
      %353 = llvm.zext %352 : i32 to i64
      %354 = llvm.add %336, %353 : i64
      %355 = llvm.getelementptr %41[%354] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %328, %355 : f16, !llvm.ptr<1>
      %356 = llvm.add %318, %13 : i32
      %357 = llvm.zext %356 : i32 to i64
      %358 = llvm.add %336, %357 : i64
      %359 = llvm.getelementptr %41[%358] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %330, %359 : f16, !llvm.ptr<1>
      %360 = llvm.add %318, %12 : i32
      %361 = llvm.zext %360 : i32 to i64
      %362 = llvm.add %336, %361 : i64
      %363 = llvm.getelementptr %41[%362] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %332, %363 : f16, !llvm.ptr<1>
      %364 = llvm.add %318, %27 : i32
      %365 = llvm.zext %364 : i32 to i64
      %366 = llvm.add %336, %365 : i64
      %367 = llvm.getelementptr %41[%366] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %334, %367 : f16, !llvm.ptr<1>
      %368 = llvm.icmp "slt" %250, %31 : i32
      llvm.cond_br %368, ^bb14, ^bb15
    ^bb14:  // pred: ^bb13
      %369 = llvm.bitcast %274 : vector<4xi8> to i32
      %370 = llvm.zext %278 : i8 to i16
      %371 = llvm.bitcast %370 : i16 to vector<2xi8>
      %372 = nvvm.convert.f8x2.to.f16x2 %371 : vector<2xi8>(f8E4M3FN) -> vector<2xf16>
      %373 = llvm.fmul %372, %16 : vector<2xf16>
      %374 = llvm.shufflevector %373, %373 [0, 0, 0, 0, 0, 0, 0, 0] : vector<2xf16> 
      %375 = llvm.mlir.constant(4 : i32) : i32
      %376 = llvm.shl %369, %375 : i32
      %377 = llvm.mlir.constant(1 : i32) : i32
      %378 = llvm.shl %369, %377 : i32
      %379 = llvm.inline_asm "lop3.b32 $0, $1, $2, 0x80808080, 0xE4;", "=r,r,r" %376, %378 : (i32, i32) -> i32
      %380 = llvm.mlir.constant(3 : i32) : i32
      %381 = llvm.lshr %369, %380 : i32
      %382 = llvm.inline_asm "lop3.b32 $0, $1, $2, 0x80808080, 0xE4;", "=r,r,r" %369, %381 : (i32, i32) -> i32
      %383 = llvm.mlir.constant(8 : i32) : i32
      %384 = llvm.shl %379, %383 : i32
      %385 = llvm.mlir.constant(8 : i32) : i32
      %386 = llvm.shl %382, %385 : i32
      %387 = llvm.mlir.constant(-1912566272 : i32) : i32
      %388 = llvm.and %384, %387 : i32
      %389 = llvm.mlir.constant(-1912566272 : i32) : i32
      %390 = llvm.and %386, %389 : i32
      %391 = llvm.mlir.constant(-1912566272 : i32) : i32
      %392 = llvm.and %379, %391 : i32
      %393 = llvm.mlir.constant(-1912566272 : i32) : i32
      %394 = llvm.and %382, %393 : i32
      %395 = llvm.mlir.poison : vector<4xi32>
      %396 = llvm.mlir.constant(0 : i32) : i32
      %397 = llvm.insertelement %388, %395[%396 : i32] : vector<4xi32>
      %398 = llvm.mlir.constant(1 : i32) : i32
      %399 = llvm.insertelement %390, %397[%398 : i32] : vector<4xi32>
      %400 = llvm.mlir.constant(2 : i32) : i32
      %401 = llvm.insertelement %392, %399[%400 : i32] : vector<4xi32>
      %402 = llvm.mlir.constant(3 : i32) : i32
      %403 = llvm.insertelement %394, %401[%402 : i32] : vector<4xi32>
      %404 = llvm.bitcast %403 : vector<4xi32> to vector<8xf16>
      %405 = llvm.fmul %404, %374 : vector<8xf16>
      %406 = llvm.fmul %405, %15 : vector<8xf16>
      %407 = llvm.shufflevector %406, %406 [0, 2, 4, 6, 1, 3, 5, 7] : vector<8xf16> 
      %408 = llvm.mlir.constant(0 : i32) : i32
      %409 = llvm.extractelement %407[%408 : i32] : vector<8xf16>
      %410 = llvm.mlir.constant(1 : i32) : i32
      %411 = llvm.extractelement %407[%410 : i32] : vector<8xf16>
      %412 = llvm.mlir.constant(2 : i32) : i32
      %413 = llvm.extractelement %407[%412 : i32] : vector<8xf16>
      %414 = llvm.mlir.constant(3 : i32) : i32
      %415 = llvm.extractelement %407[%414 : i32] : vector<8xf16>
      %416 = llvm.mlir.constant(4 : i32) : i32
      %417 = llvm.extractelement %407[%416 : i32] : vector<8xf16>
      %418 = llvm.mlir.constant(5 : i32) : i32
      %419 = llvm.extractelement %407[%418 : i32] : vector<8xf16>
      %420 = llvm.mlir.constant(6 : i32) : i32
      %421 = llvm.extractelement %407[%420 : i32] : vector<8xf16>
      %422 = llvm.mlir.constant(7 : i32) : i32
      %423 = llvm.extractelement %407[%422 : i32] : vector<8xf16>
      %424 = llvm.zext %250 : i32 to i64
      %425 = llvm.mul %424, %22 : i64
      %426 = llvm.add %425, %337 : i64
      %427 = llvm.getelementptr %41[%426] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %409, %427 : f16, !llvm.ptr<1>
      %428 = llvm.add %425, %341 : i64
      %429 = llvm.getelementptr %41[%428] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %411, %429 : f16, !llvm.ptr<1>
      %430 = llvm.add %425, %345 : i64
      %431 = llvm.getelementptr %41[%430] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %413, %431 : f16, !llvm.ptr<1>
      %432 = llvm.add %425, %349 : i64
      %433 = llvm.getelementptr %41[%432] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %415, %433 : f16, !llvm.ptr<1>
      %434 = llvm.add %425, %353 : i64
      %435 = llvm.getelementptr %41[%434] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %417, %435 : f16, !llvm.ptr<1>
      %436 = llvm.add %425, %357 : i64
      %437 = llvm.getelementptr %41[%436] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %419, %437 : f16, !llvm.ptr<1>
      %438 = llvm.add %425, %361 : i64
      %439 = llvm.getelementptr %41[%438] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %421, %439 : f16, !llvm.ptr<1>
      %440 = llvm.add %425, %365 : i64
      %441 = llvm.getelementptr %41[%440] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f16
      llvm.store %423, %441 : f16, !llvm.ptr<1>
      llvm.br ^bb15
    ^bb15:  // 2 preds: ^bb13, ^bb14
      llvm.br ^bb16
    ^bb16:  // 2 preds: ^bb12, ^bb15
      %442 = llvm.add %202, %196 : i64
      llvm.br ^bb11(%442 : i64)
    ^bb17:  // pred: ^bb11
      llvm.br ^bb18
    ^bb18:  // 2 preds: ^bb9, ^bb17
      llvm.br ^bb19
    ^bb19:  // 2 preds: ^bb0, ^bb18
      llvm.return
    }
  }
  llvm.func @expand.packed(%arg0: !llvm.ptr) {
    %0 = llvm.mlir.zero : !llvm.ptr
    %1 = llvm.mlir.addressof @nvfp4.name : !llvm.ptr
    %2 = llvm.mlir.addressof @nvfp4.kernel : !llvm.ptr
    %3 = llvm.mlir.addressof @nvfp4.image : !llvm.ptr
    %4 = llvm.mlir.addressof @nvfp4.names : !llvm.ptr
    %5 = llvm.mlir.addressof @nvfp4.check : !llvm.ptr
    %6 = llvm.mlir.constant(3 : i64) : i64
    %7 = llvm.mlir.constant(6 : i64) : i64
    %8 = llvm.mlir.addressof @nvfp4.types : !llvm.ptr
    %9 = llvm.mlir.constant(1 : i64) : i64
    %10 = llvm.load %arg0 : !llvm.ptr -> !llvm.ptr
    %11 = llvm.getelementptr %arg0[1] : (!llvm.ptr) -> !llvm.ptr, i64
    %12 = llvm.load %11 : !llvm.ptr -> i64
    %13 = llvm.getelementptr %arg0[2] : (!llvm.ptr) -> !llvm.ptr, i64
    %14 = llvm.load %13 : !llvm.ptr -> !llvm.ptr
    %15 = llvm.getelementptr %arg0[3] : (!llvm.ptr) -> !llvm.ptr, i64
    %16 = llvm.load %15 : !llvm.ptr -> i64
    %17 = llvm.getelementptr %arg0[4] : (!llvm.ptr) -> !llvm.ptr, i64
    %18 = llvm.load %17 : !llvm.ptr -> !llvm.ptr
    %19 = llvm.getelementptr %arg0[5] : (!llvm.ptr) -> !llvm.ptr, i64
    %20 = llvm.load %19 : !llvm.ptr -> i64
    %21 = llvm.intr.stacksave : !llvm.ptr
    %22 = llvm.ptrtoint %10 : !llvm.ptr to i64
    %23 = llvm.ptrtoint %14 : !llvm.ptr to i64
    %24 = llvm.ptrtoint %18 : !llvm.ptr to i64
    %25 = llvm.alloca %7 x i64 : (i64) -> !llvm.ptr
    llvm.store %22, %25 : i64, !llvm.ptr
    %26 = llvm.getelementptr %25[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %12, %26 : i64, !llvm.ptr
    %27 = llvm.getelementptr %25[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %23, %27 : i64, !llvm.ptr
    %28 = llvm.getelementptr %25[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %16, %28 : i64, !llvm.ptr
    %29 = llvm.getelementptr %25[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %24, %29 : i64, !llvm.ptr
    %30 = llvm.getelementptr %25[5] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %20, %30 : i64, !llvm.ptr
    %31 = llvm.alloca %6 x i64 : (i64) -> !llvm.ptr
    llvm.store %9, %31 : i64, !llvm.ptr
    %32 = llvm.getelementptr %31[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %8, %32 : !llvm.ptr, !llvm.ptr
    %33 = llvm.getelementptr %31[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %25, %33 : !llvm.ptr, !llvm.ptr
    llvm.call @nvfp4_rt_check(%5, %4, %31) : (!llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
    llvm.intr.stackrestore %21 : !llvm.ptr
    %34 = llvm.intr.stacksave : !llvm.ptr
    %35 = llvm.alloca %7 x i64 : (i64) -> !llvm.ptr
    llvm.store %22, %35 : i64, !llvm.ptr
    %36 = llvm.getelementptr %35[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %12, %36 : i64, !llvm.ptr
    %37 = llvm.getelementptr %35[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %23, %37 : i64, !llvm.ptr
    %38 = llvm.getelementptr %35[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %16, %38 : i64, !llvm.ptr
    %39 = llvm.getelementptr %35[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %24, %39 : i64, !llvm.ptr
    %40 = llvm.getelementptr %35[5] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %20, %40 : i64, !llvm.ptr
    %41 = llvm.alloca %6 x i64 : (i64) -> !llvm.ptr
    llvm.store %9, %41 : i64, !llvm.ptr
    %42 = llvm.getelementptr %41[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %8, %42 : !llvm.ptr, !llvm.ptr
    %43 = llvm.getelementptr %41[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %35, %43 : !llvm.ptr, !llvm.ptr
    llvm.call @nvfp4_rt_launch(%3, %2, %1, %41, %0) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
    llvm.intr.stackrestore %34 : !llvm.ptr
    llvm.return
  }
  llvm.func @expand(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: i64, %arg3: !llvm.ptr, %arg4: i64, %arg5: !llvm.ptr, %arg6: i64) -> i32 {
    %0 = llvm.mlir.constant(6 : i64) : i64
    %1 = llvm.mlir.addressof @expand.packed : !llvm.ptr
    %2 = llvm.alloca %0 x i64 : (i64) -> !llvm.ptr
    llvm.store %arg1, %2 : !llvm.ptr, !llvm.ptr
    %3 = llvm.getelementptr %2[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %arg2, %3 : i64, !llvm.ptr
    %4 = llvm.getelementptr %2[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %arg3, %4 : !llvm.ptr, !llvm.ptr
    %5 = llvm.getelementptr %2[3] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %arg4, %5 : i64, !llvm.ptr
    %6 = llvm.getelementptr %2[4] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %arg5, %6 : !llvm.ptr, !llvm.ptr
    %7 = llvm.getelementptr %2[5] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %arg6, %7 : i64, !llvm.ptr
    %8 = llvm.call @nvfp4_call(%arg0, %1, %2) : (!llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
    llvm.return %8 : i32
  }
  llvm.func @nvfp4_call(!llvm.ptr, !llvm.ptr, !llvm.ptr) -> i32
  llvm.func @expand_workspace_size(%arg0: i64, %arg1: i64, %arg2: i64) -> i64 {
    %0 = llvm.mlir.constant(0 : i64) : i64
    llvm.return %0 : i64
  }
  llvm.mlir.global private constant @nvfp4.types(dense<[2, 1, -9223372036854775808, 32, 32, 1, 2, 1, -9223372036854775808, 4, 4, 1, 2, 2, -9223372036854775808, 64, 64, 1]> : tensor<18xi64>) {addr_space = 0 : i32, alignment = 16 : i64} : !llvm.array<18 x i64>
  llvm.mlir.global private constant @nvfp4.check(dense<[2, 2, 3, 0, 1, 2147418112, 16, 2147418112, 1, 0, 0, 0, 1, 0, 1, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 1, 0, 1, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]> : tensor<71xi64>) {addr_space = 0 : i32, alignment = 16 : i64} : !llvm.array<71 x i64>
  llvm.mlir.global private constant @nvfp4.names("nvfp4.dequantize\00M\00K\00values\00scales\00outs\00") {addr_space = 0 : i32, alignment = 16 : i64}
  llvm.func @nvfp4_rt_check(!llvm.ptr, !llvm.ptr, !llvm.ptr)
  llvm.mlir.global private @nvfp4.kernel(dense<[2, 0, 256, 0, 1, 0, 1, 0, 512, 8, 1, 1, 1, 1, 1, 64, 3, 4, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 2, 24, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]> : tensor<86xi64>) {addr_space = 0 : i32, alignment = 16 : i64} : !llvm.array<86 x i64>
  llvm.mlir.global external @nvfp4.image() {addr_space = 0 : i32, nvfp4.kernels = @nvfp4_kernels} : !llvm.array<4 x ptr>
  llvm.mlir.global private constant @nvfp4.name("nvfp4_dequantize\00") {addr_space = 0 : i32, alignment = 16 : i64}
  llvm.func @nvfp4_rt_launch(!llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr)
}

