# Precompiles lib/Precompiled.h, if the compiler is Clang.
#
# target_precompile_headers() puts the build directory's path in each command,
# so ccache could share no objects between checkouts, or with the wheel.

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(header ${PROJECT_SOURCE_DIR}/lib/Precompiled.h)
  set(NVFP4_PCH ${PROJECT_BINARY_DIR}/Precompiled.pch)

  # As a target, it has the libraries' flags. The result holds absolute paths,
  # so it must not come from ccache.
  add_library(NVFP4Precompiled OBJECT ${header})
  set_source_files_properties(${header} PROPERTIES LANGUAGE CXX)
  target_compile_options(NVFP4Precompiled PRIVATE
    -xc++-header -fpch-instantiate-templates)
  set_target_properties(NVFP4Precompiled PROPERTIES
    CXX_COMPILER_LAUNCHER ""
    EXPORT_COMPILE_COMMANDS OFF)

  add_custom_command(OUTPUT ${NVFP4_PCH}
    COMMAND ${CMAKE_COMMAND} -E copy
            $<TARGET_OBJECTS:NVFP4Precompiled> ${NVFP4_PCH}
    DEPENDS NVFP4Precompiled $<TARGET_OBJECTS:NVFP4Precompiled>)
  add_custom_target(nvfp4-pch DEPENDS ${NVFP4_PCH})

  # With CCACHE_PCH_EXTSUM, ccache hashes this in place of the result.
  configure_file(${header} ${NVFP4_PCH}.sum COPYONLY)
endif()

# Compiles a library's sources with the precompiled header, except those that
# already have options of their own, which Clang may find to conflict with it.
function(nvfp4_use_precompiled_header name)
  if(NOT NVFP4_PCH)
    return()
  endif()
  add_dependencies(${name} nvfp4-pch)
  get_target_property(sources ${name} SOURCES)
  foreach(source IN LISTS sources)
    get_source_file_property(options ${source} COMPILE_OPTIONS)
    if(NOT options)
      set_source_files_properties(${source} PROPERTIES
        COMPILE_OPTIONS "-include-pch;${NVFP4_PCH}"
        OBJECT_DEPENDS ${NVFP4_PCH})
    endif()
  endforeach()
endfunction()
