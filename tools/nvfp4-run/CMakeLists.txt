add_executable(nvfp4-run nvfp4-run.cpp)
target_link_libraries(nvfp4-run PRIVATE NVFP4Runner)
add_dependencies(nvfp4-run nvfp4_sim)
