target_sources(nvfp4_sim PRIVATE
  Addresses.cpp
  AsyncCopy.cpp
  LaunchControl.cpp
  LoadStore.cpp
  MachineFamilies.cpp
  MatrixTransfer.cpp
  Mma.cpp
  MmaDescriptor.cpp
  Reduction.cpp
  SharedMatrix.cpp
  Synchronization.cpp
  TensorCopy.cpp
  TensorMapEdit.cpp
  TensorMemoryOps.cpp
  TensorPipeline.cpp
  WarpgroupMma.cpp
)
