add_subdirectory(NVFP4)
add_subdirectory(NVTile)
