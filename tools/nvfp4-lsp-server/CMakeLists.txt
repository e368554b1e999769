add_executable(nvfp4-lsp-server nvfp4-lsp-server.cpp)
target_link_libraries(nvfp4-lsp-server PRIVATE NVFP4Pipelines)
