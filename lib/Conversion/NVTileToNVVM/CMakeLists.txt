nvfp4_add_library(NVTileToNVVM
  ConvertToNVVM.cpp
  MachinePatterns.cpp
  MathPatterns.cpp
  WgmmaPatterns.cpp

  LINK_LIBS NVTileDialect)
