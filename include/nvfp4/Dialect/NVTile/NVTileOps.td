//===- NVTileOps.td - Every op of nvtile -------------------*- tablegen -*-===//

#ifndef NVFP4_DIALECT_NVTILE_NVTILEOPS_TD
#define NVFP4_DIALECT_NVTILE_NVTILEOPS_TD

include "nvfp4/Dialect/NVTile/HostOps.td"
include "nvfp4/Dialect/NVTile/KernelOps.td"
include "nvfp4/Dialect/NVTile/MachineOps.td"
include "nvfp4/Dialect/NVTile/RingOps.td"
include "nvfp4/Dialect/NVTile/TileOps.td"

#endif // NVFP4_DIALECT_NVTILE_NVTILEOPS_TD
