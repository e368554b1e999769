target_sources(nvfp4_sim PRIVATE
  Float.cpp
  NVFP4Mma.cpp
  Simd.cpp
  TensorCore.cpp
)
