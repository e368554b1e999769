add_subdirectory(nvfp4-opt)
