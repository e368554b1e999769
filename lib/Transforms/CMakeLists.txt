nvfp4_add_library(NVFP4Transforms
  Convert/Decode.cpp
  Convert/ExpandConversions.cpp
  Convert/Quantizer.cpp
  Convert/TileConversions.cpp
  Epilogue/Epilogue.cpp
  Epilogue/ExpandClearPadding.cpp
  Epilogue/GuardEpilogues.cpp
  Epilogue/StoreQuantized.cpp
  Fragments/ExchangeFragments.cpp
  Fragments/ExpandHandovers.cpp
  Fragments/PlaceFragments.cpp
  Fragments/RowGatherer.cpp
  Machine/AllocateShared.cpp
  Machine/BuildPrologue.cpp
  Machine/ElectIssuers.cpp
  Machine/ExpandChunks.cpp
  Machine/ExpandLoads.cpp
  Machine/PackParameters.cpp
  Plan/BuildStore.cpp
  Plan/ConversionKernel.cpp
  Plan/ConvertLhs.cpp
  Plan/GatherScales.cpp
  Plan/OperandTypes.cpp
  Plan/OutlineConversions.cpp
  Plan/Preparation.cpp
  Plan/PrepareOperands.cpp
  Plan/Ragged.cpp
  Plan/RowTiles.cpp
  Plan/SelectSchedule.cpp
  Plan/Tile.cpp
  Plan/ZeroOtherRows.cpp
  Rings/AssignCursors.cpp
  Rings/LowerRings.cpp
  Rings/PipelineLoads.cpp
  Rings/RingProtocol.cpp
  Rings/WarpSpecialize.cpp
  Tiles/DistributeTiles.cpp
  Tiles/MulticastLoads.cpp
  Tiles/SplitK.cpp
  Tiles/StreamK.cpp
  Tiles/TileGrid.cpp
  Tiles/TrimColumns.cpp
  Tiles/WorkLine.cpp
  Utils/Cluster.cpp
  Utils/FinishLevel.cpp
  Utils/KernelBuilder.cpp
  Utils/KernelModule.cpp
  Utils/LoopState.cpp

  LINK_LIBS NVFP4Schedule)

# std::stable_sort in libstdc++ 12 calls a function that it deprecates.
target_compile_options(NVFP4Transforms PRIVATE -Wno-deprecated-declarations)
