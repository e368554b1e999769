add_subdirectory(Dialect)
add_subdirectory(Linalg)
add_subdirectory(Conversion/Host)
