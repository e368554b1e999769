# A compiler of its own, built against an installed nvfp4:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH="NVFP4_PREFIX;CUDA_ROOT"
#   cmake --build build
#   build/run-layer

cmake_minimum_required(VERSION 3.20)
project(swiglu-compiler LANGUAGES C CXX)

find_package(nvfp4 REQUIRED COMPONENTS mlir)

add_executable(swiglu-compiler swiglu-compiler.cpp)
target_link_libraries(swiglu-compiler PRIVATE nvfp4::pipelines)

add_custom_command(OUTPUT layer.o
  COMMAND swiglu-compiler ${PROJECT_SOURCE_DIR}/layer.mlir > layer.ll
  COMMAND llc --filetype=obj --relocation-model=pic layer.ll -o layer.o
  DEPENDS swiglu-compiler layer.mlir)

set(DRIVER "$<TARGET_FILE:nvfp4::sim>" CACHE STRING
  "The CUDA driver: the simulator, or the path of libcuda.so.1")
find_path(CUDA_INCLUDE_DIR cuda.h REQUIRED)

add_executable(run-layer run-layer.c layer.o)
target_compile_definitions(run-layer PRIVATE DRIVER="${DRIVER}")
target_include_directories(run-layer SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
target_link_libraries(run-layer PRIVATE nvfp4::runtime ${DRIVER} m)
