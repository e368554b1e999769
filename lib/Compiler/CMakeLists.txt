# Generated headers stand alone, so the compiler carries Launch.h as a string.
set(launch_header ${PROJECT_SOURCE_DIR}/include/nvfp4-c/Launch.h)
file(READ ${launch_header} launch_header_text)
file(CONFIGURE OUTPUT LaunchHeader.inc
  CONTENT "R\"header(@launch_header_text@)header\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${launch_header})

nvfp4_add_library(NVFP4Compiler
  Compiler.cpp
  Executable.cpp
  Files.cpp
  Object.cpp
  SharedLibrary.cpp
  Source.cpp
  Tool.cpp
  Toolchain.cpp

  LINK_LIBS
  NVFP4Pipelines
  nvfp4_runtime)
target_include_directories(NVFP4Compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_property(SOURCE Toolchain.cpp APPEND PROPERTY
  COMPILE_DEFINITIONS NVFP4_CUDA_ROOT="${NVFP4_CUDA_ROOT}")
set_property(SOURCE Tool.cpp APPEND PROPERTY
  COMPILE_DEFINITIONS NVFP4_VERSION="${PROJECT_VERSION}")
