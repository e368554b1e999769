nvfp4_add_library(NVTileToNVVM
  ConvertToNVVM.cpp
  MachinePatterns.cpp

  LINK_LIBS NVTileDialect)
