//===- NVTileEnums.td - Enumerations of nvtile -------------*- tablegen -*-===//

#ifndef NVFP4_DIALECT_NVTILE_NVTILEENUMS_TD
#define NVFP4_DIALECT_NVTILE_NVTILEENUMS_TD

include "mlir/IR/EnumAttr.td"

class NVTile_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::nvfp4::nvtile";
}

// What does the work at one end of a ring. `async_mma` is a tensor core that
// one thread starts, and `mma` are threads that multiply together.
def NVTile_Engine : NVTile_Enum<"Engine", "engine", [
  I32EnumAttrCase<"Tma", 0, "tma">,
  I32EnumAttrCase<"AsyncMma", 1, "async_mma">,
  I32EnumAttrCase<"Threads", 2, "threads">,
  I32EnumAttrCase<"Mma", 3, "mma">,
  I32EnumAttrCase<"Convert", 4, "convert">,
  I32EnumAttrCase<"AsyncStore", 5, "async_store">]>;

// The values are NVVM's address spaces, and the memory spaces of our memrefs.
def NVTile_Memory : NVTile_Enum<"Memory", "on-chip memory", [
  I32EnumAttrCase<"Registers", 0, "registers">,
  I32EnumAttrCase<"Shared", 3, "shared">,
  I32EnumAttrCase<"Tensor", 6, "tensor">]>;

// How far a kernel has been lowered. Each level is named for what it brings in.
def NVTile_Level : NVTile_Enum<"Level", "level", [
  I32EnumAttrCase<"Tiles", 0, "tiles">,
  I32EnumAttrCase<"Rings", 1, "rings">,
  I32EnumAttrCase<"Roles", 2, "roles">,
  I32EnumAttrCase<"Barriers", 3, "barriers">,
  I32EnumAttrCase<"Instructions", 4, "instructions">]>;

// The order of the values along K. Transforms/Decode.h defines `quads`.
def NVTile_KOrder : NVTile_Enum<"KOrder", "order of K", [
  I32EnumAttrCase<"Linear", 0, "linear">,
  I32EnumAttrCase<"Quads", 1, "quads">]>;

// The CTAs of a cluster form a grid with these axes, the first the fastest.
def NVTile_Axes : I32BitEnumAttr<"Axes", "cluster axes", [
    I32BitEnumAttrCaseNone<"None", "none">,
    I32BitEnumAttrCaseBit<"Pair", 0, "pair">,
    I32BitEnumAttrCaseBit<"M", 1, "m">,
    I32BitEnumAttrCaseBit<"N", 2, "n">,
    I32BitEnumAttrCaseBit<"K", 3, "k">]> {
  let cppNamespace = "::mlir::nvfp4::nvtile";
  let separator = "|";
}

def NVTile_FieldKind : NVTile_Enum<"FieldKind", "parameter field", [
  I32EnumAttrCase<"TensorMap", 0, "tensor_map">,
  I32EnumAttrCase<"Pointer", 1, "pointer">,
  I32EnumAttrCase<"Stride", 2, "stride">,
  I32EnumAttrCase<"Size", 3, "size">]>;

def NVTile_FenceKind : NVTile_Enum<"FenceKind", "fence", [
  I32EnumAttrCase<"BarrierInit", 0, "barrier_init">,
  I32EnumAttrCase<"AsyncProxy", 1, "async_proxy">,
  I32EnumAttrCase<"ClusterAsyncProxy", 2, "cluster_async_proxy">]>;

def NVTile_SyncKind : NVTile_Enum<"SyncKind", "synchronization", [
  I32EnumAttrCase<"Warp", 0, "warp">,
  I32EnumAttrCase<"Cta", 1, "cta">,
  I32EnumAttrCase<"Cluster", 2, "cluster">,
  I32EnumAttrCase<"ClusterRelaxed", 3, "cluster_relaxed">,
  I32EnumAttrCase<"PreviousGrid", 4, "previous_grid">,
  I32EnumAttrCase<"StartNextGrid", 5, "start_next_grid">]>;

#endif // NVFP4_DIALECT_NVTILE_NVTILEENUMS_TD
