target_sources(nvfp4_sim PRIVATE
  Hardware.cpp
  Profiler.cpp
  Recording.cpp
  Replay.cpp
)
