nvfp4_add_library(NVFP4Dialect
  NVFP4Dialect.cpp
  NVFP4Ops.cpp
  Problem.cpp
  ScheduleBudgets.cpp
  ScheduleRules.cpp
  ScheduleSyntax.cpp
  Target.cpp)
