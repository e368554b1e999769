# Finds ptxas, libdevice and cuda.h. Nothing links against CUDA.

# A wheel's build has NVIDIA's Python packages among its prefixes.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13 OUTPUT_VARIABLE packaged)
find_path(NVFP4_CUDA_ROOT bin/ptxas
  HINTS ENV CUDA_ROOT ${packaged} ENV CUDA_HOME ENV CUDA_PATH
  PATHS /usr/local/cuda
  DOC "A CUDA toolkit: bin/ptxas, include/cuda.h and nvvm/libdevice"
  REQUIRED)

add_library(NVFP4CUDAHeaders INTERFACE)
target_include_directories(NVFP4CUDAHeaders SYSTEM INTERFACE
  ${NVFP4_CUDA_ROOT}/include)
