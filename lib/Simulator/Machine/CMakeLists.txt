target_sources(nvfp4_sim PRIVATE
  Barriers.cpp
  Cluster.cpp
  Cta.cpp
  Engines.cpp
  GlobalMemory.cpp
  Grid.cpp
  JoinPoints.cpp
  MBarrier.cpp
  Memory.cpp
  SpecialRegisters.cpp
  TensorMemory.cpp
  Warp.cpp
  WarpOrdering.cpp
  Warpgroup.cpp
)
