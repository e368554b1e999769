# Precompiles the headers in lib/Precompiled, if the compiler is Clang.
#
# target_precompile_headers() puts the build directory's path in each command,
# so ccache could share no objects between checkouts, or with the wheel.

function(nvfp4_precompile name)
  set(header ${PROJECT_SOURCE_DIR}/lib/Precompiled/${name}.h)
  set(pch ${PROJECT_BINARY_DIR}/${name}.pch)

  # As a target, it has the libraries' flags. The result holds absolute paths,
  # so it must not come from ccache.
  set(object NVFP4Precompiled${name})
  add_library(${object} OBJECT ${header})
  set_source_files_properties(${header} PROPERTIES LANGUAGE CXX)
  target_compile_options(${object} PRIVATE
    -xc++-header -fpch-instantiate-templates)
  set_target_properties(${object} PROPERTIES
    CXX_COMPILER_LAUNCHER "" EXPORT_COMPILE_COMMANDS OFF)
  add_custom_command(OUTPUT ${pch}
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:${object}> ${pch}
    DEPENDS ${object} $<TARGET_OBJECTS:${object}>)
  add_custom_target(nvfp4-pch-${name} DEPENDS ${pch})

  # With CCACHE_PCH_EXTSUM, ccache hashes this in place of the result.
  configure_file(${header} ${pch}.sum COPYONLY)
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  nvfp4_precompile(Common)
  nvfp4_precompile(NVVM)
endif()

# Compiles a library's sources with a precompiled header, except those that
# already have options of their own, which Clang may find to conflict with it.
function(nvfp4_use_precompiled_header name)
  if(NOT TARGET nvfp4-pch-Common)
    return()
  endif()
  add_dependencies(${name} nvfp4-pch-Common nvfp4-pch-NVVM)
  get_target_property(sources ${name} SOURCES)
  foreach(source IN LISTS sources)
    get_source_file_property(options ${source} COMPILE_OPTIONS)
    file(STRINGS ${source} uses_nvvm REGEX "^#include .*/(NVVMDialect|Emitter)")
    set(pch ${PROJECT_BINARY_DIR}/Common.pch)
    if(uses_nvvm)
      set(pch ${PROJECT_BINARY_DIR}/NVVM.pch)
    endif()
    if(NOT options)
      set_source_files_properties(${source} PROPERTIES
        COMPILE_OPTIONS "-include-pch;${pch}" OBJECT_DEPENDS ${pch})
    endif()
  endforeach()
endfunction()
