add_executable(nvfp4-compile nvfp4-compile.cpp)
target_link_libraries(nvfp4-compile PRIVATE NVFP4Compiler)
