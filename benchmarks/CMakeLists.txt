find_library(NVFP4_CUBLASLT NAMES cublasLt libcublasLt.so.13
  PATHS ${NVFP4_CUDA_ROOT} PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH)
if(NOT NVFP4_CUBLASLT OR NOT EXISTS ${NVFP4_CUDA_ROOT}/include/cublasLt.h)
  message(STATUS "No cuBLASLt in ${NVFP4_CUDA_ROOT}: not building beside-cublaslt")
  return()
endif()

add_executable(beside-cublaslt beside-cublaslt.cpp)
set_target_properties(beside-cublaslt PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(beside-cublaslt PRIVATE NVFP4Runner ${NVFP4_CUBLASLT})
