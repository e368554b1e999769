add_executable(nvfp4-opt nvfp4-opt.cpp)
target_link_libraries(nvfp4-opt PRIVATE NVFP4Compiler)
