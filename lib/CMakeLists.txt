add_subdirectory(Dialect)
add_subdirectory(Linalg)
add_subdirectory(Pipelines)
add_subdirectory(Simulator)
