# Without libFuzzer the targets are only compiled, so that they stay current.
if(NOT NVFP4_FUZZ)
  add_library(NVFP4FuzzTargets OBJECT
    NpyFuzzer.cpp ProgramFuzzer.cpp PtxFuzzer.cpp TextMutator.cpp)
  target_link_libraries(NVFP4FuzzTargets PRIVATE NVFP4Compiler NVFP4CUDAHeaders)
  target_include_directories(NVFP4FuzzTargets PRIVATE
    ${PROJECT_SOURCE_DIR}/lib/Runner)
  target_compile_definitions(NVFP4FuzzTargets PRIVATE NVFP4_FUZZ_LOWERING=true)
  return()
endif()

# nvfp4_add_fuzzer(name source library)
function(nvfp4_add_fuzzer name source library)
  add_executable(fuzz-${name} ${source})
  target_link_libraries(fuzz-${name} PRIVATE ${library})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  if(NOT name STREQUAL npy)
    target_link_libraries(fuzz-${name} PRIVATE NVFP4TextMutator)
  endif()
endfunction()

add_library(NVFP4TextMutator OBJECT TextMutator.cpp)
target_compile_options(NVFP4TextMutator PRIVATE
  -fno-sanitize=all -fno-sanitize-coverage=inline-8bit-counters,pc-table)

nvfp4_add_fuzzer(ptx PtxFuzzer.cpp "nvfp4_sim;NVFP4CUDAHeaders")
nvfp4_add_fuzzer(npy NpyFuzzer.cpp NVFP4Runner)
target_include_directories(fuzz-npy PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runner)
nvfp4_add_fuzzer(syntax ProgramFuzzer.cpp NVFP4Compiler)
target_compile_definitions(fuzz-syntax PRIVATE NVFP4_FUZZ_LOWERING=false)
nvfp4_add_fuzzer(lowering ProgramFuzzer.cpp NVFP4Compiler)
target_compile_definitions(fuzz-lowering PRIVATE NVFP4_FUZZ_LOWERING=true)
