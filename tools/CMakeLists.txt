add_subdirectory(nvfp4-compile)
add_subdirectory(nvfp4-opt)
add_subdirectory(nvfp4-run)
