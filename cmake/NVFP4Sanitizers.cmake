# Builds everything under Clang's sanitizers, for `make test-asan` and the like.

set(NVFP4_SANITIZE "" CACHE STRING "Sanitizers, as in address,undefined")
option(NVFP4_FUZZ "Record coverage, and build the fuzzers in test/Fuzz" OFF)

if(NVFP4_SANITIZE)
  # The tests load the simulator into Python, so the sanitizer must be a shared
  # library, which they can preload.
  string(REGEX MATCH "^." initial ${NVFP4_SANITIZE})
  execute_process(COMMAND ${CMAKE_CXX_COMPILER}
    -print-file-name=libclang_rt.${initial}san-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE NVFP4_SANITIZER_LIBRARY OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(GET NVFP4_SANITIZER_LIBRARY PARENT_PATH directory)
  # MLIR's classes may have no type information, which `vptr` needs.
  set(flags -fsanitize=${NVFP4_SANITIZE} -fno-sanitize=vptr)
  add_compile_options(${flags} -fno-sanitize-recover=all -gline-tables-only)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(${flags} -shared-libsan LINKER:-rpath,${directory})
endif()

if(NVFP4_FUZZ)
  # Tracing comparisons too would make the simulator's tests far slower.
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
endif()
