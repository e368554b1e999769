nvfp4_add_library(NVFP4Linalg
  Decompose.cpp
  Factors.cpp
  Fuse.cpp
  PackArguments.cpp
  RaiseToNVFP4.cpp
  ScaledContraction.cpp
  Utils.cpp

  LINK_LIBS
  NVFP4Dialect)
