//===- Passes.td - Passes that build kernels ---------------*- tablegen -*-===//
//
// In pipeline order. Every `nvtile-` pass is internal, like its dialect.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_TRANSFORMS_PASSES_TD
#define NVFP4_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def TargetOption
    : Option<"target", "target", "std::string", [{""}],
             "The GPU to compile for. The default is the one that the module's "
             "schedules name, or else sm_100a">;

def PrepareOperandsPass : Pass<"nvtile-prepare-operands", "::mlir::ModuleOp"> {
  let summary = "(internal) Give each matmul inputs that TMA can read";
  let description = [{
    Row-major scales go through `nvfp4.block_scales`. Values whose rows may not
    start at multiples of 16 bytes are copied to a padded pitch, if at run time
    they do not. Both results lie in the workspace, and neighbouring ops share
    them.
  }];
  let options = [TargetOption];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::nvfp4::nvtile::NVTileDialect",
                           "::mlir::NVVM::NVVMDialect"];
}

def OutlineConversionsPass
    : Pass<"nvtile-outline-conversions", "::mlir::ModuleOp"> {
  let summary = "(internal) Turn each conversion into a plain kernel";
  let description = [{
    The op becomes a launch of a kernel in which each thread reads, converts
    and writes on its own. It has no tiles or rings, so most later passes leave
    it alone.
  }];
  let options = [TargetOption];
  let dependentDialects = ["::mlir::nvfp4::nvtile::NVTileDialect",
                           "::mlir::NVVM::NVVMDialect"];
}

def SelectSchedulePass : Pass<"nvfp4-select-schedule", "::mlir::ModuleOp"> {
  let summary = "Give every matmul a complete schedule";
  let description = [{
    Fields that a schedule gives are kept, and a cost model chooses the others.
    A matmul on memrefs with a dynamic M and no `tile` becomes a few copies with
    different schedules, of which one runs.
  }];
  let options = [TargetOption];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect"];
}

def TilePass : Pass<"nvtile-tile", "::mlir::ModuleOp"> {
  let summary = "(internal) Turn each matmul into a sequential tile program";
  let description = [{
    The op becomes a launch of a kernel that loops over problems, output tiles
    and K. No later pass knows which op it was. Equal ops share one kernel.

    Under wgmma, the left operand is widened to 16 bits: by a small kernel that
    runs first, or else tile by tile.
  }];
  let dependentDialects = ["::mlir::math::MathDialect",
                           "::mlir::nvfp4::nvtile::NVTileDialect",
                           "::mlir::NVVM::NVVMDialect"];
}

// nvtile loads the dialects that kernels are made of, except NVVM.
class KernelPass<string name, string text>
    : Pass<"nvtile-" # name, "::mlir::nvfp4::nvtile::KernelOp"> {
  let summary = "(internal) " # text;
}

def SplitKPass : KernelPass<"split-k", "Divide K among the CTAs of a cluster"> {
  let description = [{
    Each CTA takes a run of whole K tiles, which may be empty.
  }];
}

def MulticastLoadsPass
    : KernelPass<"multicast-loads", "Give a cluster neighbouring tiles"> {
  let description = [{
    Each load is marked with the cluster axis along which it is the same.
  }];
}

def PairCtasPass : KernelPass<"pair-ctas", "Share each MMA between two CTAs"> {
  let description = [{
    Each CTA keeps half of the M side with its scales and accumulators, half of
    the N side's values, and all of the N side's scales.
  }];
}

def WidenTilesPass
    : KernelPass<"widen-tiles", "Widen activations where they are used"> {
  let description = [{
    With `widen_in_kernel`, the N side of each MMA passes through a
    `nvtile.widen`.
  }];
}

def TrimColumnsPass
    : KernelPass<"trim-columns", "Tell MMAs where the output ends"> {
  let description = [{
    With a `column_step`, each MMA learns how many of its columns are stored.
  }];
}

def StreamKPass
    : KernelPass<"stream-k", "Give every cluster an equal share of the work"> {
  let description = [{
    If the store has `partials`, `scf.forall` becomes a loop over a run of
    tiles, of which the first and the last may have only a part of K. A narrow
    tile counts for less than a full one.
  }];
}

def DistributeTilesPass
    : KernelPass<"distribute-tiles", "Deal tiles to persistent clusters"> {
  let description = [{
    `scf.forall` becomes a loop over every n-th tile in raster order, where n is
    the number of clusters. The deal runs on from one problem to the next.
  }];
}

def PipelineLoadsPass
    : KernelPass<"pipeline-loads", "Pass operands through a ring"> {
  let description = [{
    The loads of a block that one engine reads fill one slot, and a widened tile
    passes through a ring of its own. The program is still sequential, since
    each wait follows its commit.
  }];
}

def PlaceAccumulatorsPass
    : KernelPass<"place-accumulators", "Keep accumulators in tensor memory"> {
  let description = [{
    Accumulators become a ring between the MMAs and the store. They are never
    cleared: the first MMA overwrites, and the store learns whether any ran.
  }];
}

def WarpSpecializePass
    : KernelPass<"warp-specialize", "Give each engine its own warps"> {
  let description = [{
    Each role is a copy of the program that keeps one engine's ops.
  }];
}

def GuardEpiloguesPass
    : KernelPass<"guard-epilogues", "Hide what ptxas would get wrong"> {
  let description = [{
    Rewrites the integer arithmetic of each epilogue, and its sums of `f32`, into
    equal forms that ptxas cannot simplify.
  }];
}

def PlaceFragmentsPass
    : KernelPass<"place-fragments", "Keep accumulators in registers"> {
  let description = [{
    Under wgmma, an accumulator becomes the vector of one thread's fragments,
    and a store becomes that thread's stores. The parts of a split tile pass
    through a ring between CTAs.
  }];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect"];
}

def ExpandHandoversPass
    : KernelPass<"expand-handovers", "Pass sums through global memory"> {
  let description = [{
    A thread stores its live fragments and then sets a flag. The same thread of
    another CTA waits for that, adds them to its own, and clears it.
  }];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect"];
}

def ExpandEpiloguePass
    : KernelPass<"expand-epilogue", "Drain accumulators a chunk at a time"> {
  let description = [{
    Overlapped accumulators give up their shared columns first. The parts of a
    split tile pass through a ring between CTAs, each of which sums and stores
    its own columns. Also expands `nvtile.clear_padding`.
  }];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect"];
}

def AssignCursorsPass
    : KernelPass<"assign-cursors", "Track the slot that each ring end is at"> {
  let description = [{
    Cursors are carried through every loop, so they run on across tiles. Each
    producer ends by draining its ring.
  }];
}

def LowerRingsPass
    : KernelPass<"lower-rings", "Turn rings into buffers and barriers">;

def ExpandLoadsPass
    : KernelPass<"expand-loads", "Turn loads of tiles into TMA copies"> {
  let description = [{
    The CTAs that share a multicast tile each copy a part of it to all.
  }];
}

def ExpandMmasPass
    : KernelPass<"expand-mmas", "Turn MMAs of tiles into instructions"> {
  let description = [{
    Consecutive MMAs advance along K together and copy shared scales once. In a
    K tail, steps past the depth are skipped, and the dead scales of a partly
    used atom are zeroed, since padding may hold NaN.
  }];
}

def ExpandWgmmasPass
    : KernelPass<"expand-wgmmas", "Decode weights into wgmma instructions"> {
  let description = [{
    Each thread reads packed weights and scales from shared memory and widens
    them in registers, one batch while the MMAs of the one before run. A
    tile at the output's edge takes narrower MMAs, if the schedule has a
    `column_step`.
  }];
}

def OverlapStagesPass
    : KernelPass<"overlap-stages", "Keep wgmma busy from stage to stage"> {
  let description = [{
    Where the schedule gains by it, a loop of `nvtile.wgmma` waits for its next
    stage and starts to read it before the current one ends. It releases a stage
    once the next has an MMA in flight, so it drains only after the last.
  }];
}

def ExpandWidensPass
    : KernelPass<"expand-widens", "Widen activations in shared memory"> {
  let description = [{
    A warp takes eight rows of one group at a time, and decodes them as if they
    were weights.
  }];
}

def ExpandChunksPass
    : KernelPass<"expand-chunks", "Turn chunks into loads and stores"> {
  let description = [{
    A row of output uses the widest stores that its address allows, and single
    elements at the edge.
  }];
}

def AllocateTmemPass
    : KernelPass<"allocate-tmem", "Lay out, take and free tensor memory">;

def AllocateSharedPass : KernelPass<"allocate-shared", "Lay out shared memory">;

def BuildProloguePass
    : KernelPass<"build-prologue", "Order what precedes the first load"> {
  let description = [{
    One warp creates the barriers while another prefetches tensor maps. Under
    dependent launch, each role waits for the previous kernel just before it
    first touches global memory. Where the target gains by it, the first weights
    are brought into L2 meanwhile, and the second stage's loads are held back.
  }];
}

def ElectIssuersPass
    : KernelPass<"elect-issuers", "Run single-thread ops in one thread"> {
  let description = [{
    A role that needs nothing of its other threads runs whole in the elected
    one. Elsewhere, neighbouring single-thread ops share an election.
  }];
}

def BalanceRegistersPass
    : KernelPass<"balance-registers", "Give the loader's registers to wgmma">;

def PackParametersPass
    : KernelPass<"pack-parameters", "Lay out the kernel's parameter block"> {
  let description = [{
    Everything that the kernel asks of its operands becomes a field, and the
    kernel gets its launch configuration.
  }];
}

#endif // NVFP4_TRANSFORMS_PASSES_TD
