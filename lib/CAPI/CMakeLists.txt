add_library(NVFP4CAPI SHARED Compiler.cpp Registration.cpp)
set_target_properties(NVFP4CAPI PROPERTIES OUTPUT_NAME nvfp4)
target_link_libraries(NVFP4CAPI PRIVATE NVFP4Compiler)
add_dependencies(NVFP4CAPI nvfp4-headers)
