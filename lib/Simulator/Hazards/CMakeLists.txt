target_sources(nvfp4_sim PRIVATE
  Access.cpp
  Clock.cpp
  RaceCheck.cpp
  Reporter.cpp
  Shadow.cpp
  Timeline.cpp
)
