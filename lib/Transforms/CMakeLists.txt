nvfp4_add_library(NVFP4Transforms
  Epilogue/Epilogue.cpp
  Epilogue/ExchangeFragments.cpp
  Epilogue/ExpandEpilogue.cpp
  Epilogue/PlaceFragments.cpp
  Epilogue/StoreQuantized.cpp
  Formats/ConversionKernel.cpp
  Formats/OutlineConversions.cpp
  Formats/PrepareOperands.cpp
  Machine/AllocateShared.cpp
  Machine/AllocateTmem.cpp
  Machine/BalanceRegisters.cpp
  Machine/BuildPrologue.cpp
  Machine/ElectIssuers.cpp
  Machine/ExpandChunks.cpp
  Machine/ExpandLoads.cpp
  Machine/ExpandMmas.cpp
  Machine/ExpandWgmmas.cpp
  Machine/ExpandWidens.cpp
  Machine/OverlapStages.cpp
  Machine/PackParameters.cpp
  Rings/AssignCursors.cpp
  Rings/LowerRings.cpp
  Rings/PipelineLoads.cpp
  Rings/PlaceAccumulators.cpp
  Rings/RingProtocol.cpp
  Rings/WarpSpecialize.cpp
  Selection/CostModel.cpp
  Selection/Explain.cpp
  Selection/Selection.cpp
  Selection/SelectSchedule.cpp
  Selection/SmCosts.cpp
  Selection/Versions.cpp
  Tiles/BuildStore.cpp
  Tiles/DistributeTiles.cpp
  Tiles/GatherScales.cpp
  Tiles/MulticastLoads.cpp
  Tiles/OperandTypes.cpp
  Tiles/PairCtas.cpp
  Tiles/Preparation.cpp
  Tiles/Ragged.cpp
  Tiles/RowTiles.cpp
  Tiles/SplitK.cpp
  Tiles/Tile.cpp
  Tiles/TrimColumns.cpp
  Tiles/WidenLhs.cpp
  Tiles/WidenTiles.cpp
  Utils/Cluster.cpp
  Utils/Fragments.cpp
  Utils/KernelBuilder.cpp
  Utils/KernelModule.cpp
  Utils/LoopState.cpp
  Utils/Quantizer.cpp

  LINK_LIBS NVTileDialect)

# std::stable_sort in libstdc++ 12 calls a function that it deprecates.
target_compile_options(NVFP4Transforms PRIVATE -Wno-deprecated-declarations)
