nvfp4_add_library(NVFP4Linalg
  ArrayBuilder.cpp
  Decompose.cpp
  DecomposeMatmul.cpp
  Elementwise.cpp
  EpilogueBuilder.cpp
  Factors.cpp
  Fuse.cpp
  Fusion.cpp
  PackArguments.cpp
  RaiseToNVFP4.cpp
  Routing.cpp
  ScaledContraction.cpp
  SwiGLU.cpp
  Utils.cpp

  LINK_LIBS
  NVFP4Dialect)
