nvfp4_add_library(NVFP4Schedule
  CostModel.cpp
  DynamicRows.cpp
  Explain.cpp
  Rules.cpp
  Selection.cpp

  LINK_LIBS NVTileDialect)

# std::stable_sort in libstdc++ 12 calls a function that it deprecates.
target_compile_options(NVFP4Schedule PRIVATE -Wno-deprecated-declarations)
