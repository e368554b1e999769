# Finds MLIR, and defines how the compiler's libraries and tools link to it.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "nvfp4 needs MLIR 22, but found ${LLVM_VERSION}")
endif()

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

add_library(NVFP4MLIR INTERFACE)
target_link_libraries(NVFP4MLIR INTERFACE MLIR LLVM)

# Every generated header. Libraries wait for this target.
add_custom_target(nvfp4-headers)

# Ends a run of mlir_tablegen() calls.
function(nvfp4_tablegen_target name)
  add_public_tablegen_target(${name})
  add_dependencies(nvfp4-headers ${name})
endfunction()

# nvfp4_add_library(name sources... [LINK_LIBS libraries...])
function(nvfp4_add_library name)
  cmake_parse_arguments(ARG "" "" "LINK_LIBS" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK_LIBS} NVFP4MLIR)
  add_dependencies(${name} nvfp4-headers)
  set_property(GLOBAL APPEND PROPERTY NVFP4_LIBRARIES ${name})
endfunction()
