# It must share mlir-opt's libMLIR.so: a second copy would have its own type IDs.
add_library(nvfp4_plugin MODULE nvfp4-plugin.cpp)
target_link_libraries(nvfp4_plugin PRIVATE NVFP4Pipelines)
target_compile_definitions(nvfp4_plugin PRIVATE
  NVFP4_VERSION="${PROJECT_VERSION}")
nvfp4_limit_exports(nvfp4_plugin)
