add_subdirectory(Host)
add_subdirectory(NVTileToNVVM)
