//===- NVTileEnums.td - Enumerations of nvtile -------------*- tablegen -*-===//

#ifndef NVFP4_DIALECT_NVTILE_NVTILEENUMS_TD
#define NVFP4_DIALECT_NVTILE_NVTILEENUMS_TD

include "mlir/IR/EnumAttr.td"

class NVTile_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::nvfp4::nvtile";
}

// What does the work at one end of a ring.
def NVTile_Engine : NVTile_Enum<"Engine", "engine", [
  I32EnumAttrCase<"Tma", 0, "tma">,
  I32EnumAttrCase<"Tcgen05", 1, "tcgen05">,
  I32EnumAttrCase<"Threads", 2, "threads">,
  I32EnumAttrCase<"Wgmma", 3, "wgmma">,
  I32EnumAttrCase<"Widen", 4, "widen">,
  I32EnumAttrCase<"AsyncStore", 5, "async_store">]>;

// The values are NVVM's address spaces, and the memory spaces of our memrefs.
def NVTile_Memory : NVTile_Enum<"Memory", "on-chip memory", [
  I32EnumAttrCase<"Shared", 3, "shared">,
  I32EnumAttrCase<"Tensor", 6, "tensor">]>;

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

// What an MMA does with the buffer that holds its M-side operand.
def NVTile_Collector : NVTile_Enum<"Collector", "collector use", [
  I32EnumAttrCase<"Discard", 0, "discard">,
  I32EnumAttrCase<"Fill", 1, "fill">,
  I32EnumAttrCase<"LastUse", 2, "last_use">]>;

def NVTile_FenceKind : NVTile_Enum<"FenceKind", "fence", [
  I32EnumAttrCase<"BarrierInit", 0, "barrier_init">,
  I32EnumAttrCase<"AsyncProxy", 1, "async_proxy">,
  I32EnumAttrCase<"ClusterAsyncProxy", 2, "cluster_async_proxy">,
  I32EnumAttrCase<"TmemBeforeSync", 3, "tmem_before_sync">,
  I32EnumAttrCase<"TmemAfterSync", 4, "tmem_after_sync">,
  I32EnumAttrCase<"Wgmma", 5, "wgmma">]>;

def NVTile_SyncKind : NVTile_Enum<"SyncKind", "synchronization", [
  I32EnumAttrCase<"Warp", 0, "warp">,
  I32EnumAttrCase<"Cta", 1, "cta">,
  I32EnumAttrCase<"Cluster", 2, "cluster">,
  I32EnumAttrCase<"ClusterRelaxed", 3, "cluster_relaxed">,
  I32EnumAttrCase<"PreviousGrid", 4, "previous_grid">,
  I32EnumAttrCase<"StartNextGrid", 5, "start_next_grid">]>;

#endif // NVFP4_DIALECT_NVTILE_NVTILEENUMS_TD
