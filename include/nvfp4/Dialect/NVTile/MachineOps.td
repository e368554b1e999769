//===- MachineOps.td - Single hardware operations ----------*- tablegen -*-===//
//
// On-chip addresses are `i32`: bytes of shared memory, or the lane and column of
// tensor memory. A `rank` names a CTA of the cluster.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_DIALECT_NVTILE_MACHINEOPS_TD
#define NVFP4_DIALECT_NVTILE_MACHINEOPS_TD

include "nvfp4/Dialect/NVTile/NVTileBase.td"

// One thread must run the op for its whole warp.
def NVTile_SingleThread : NativeOpTrait<"SingleThread"> {
  let cppNamespace = "::mlir::nvfp4::nvtile";
}

def NVTile_ElectOp : NVTile_Op<"elect"> {
  let summary = "True in one thread of the warp, always the same one";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

def NVTile_AllocOp : NVTile_Op<"alloc", [HasParent<"KernelOp">]> {
  let summary = "Reserves bytes of shared memory or columns of tensor memory";
  let arguments = (ins NVTile_Memory:$memory, I64Attr:$size,
                       ConfinedAttr<I64Attr, [IntPositive]>:$alignment);
  let results = (outs I32:$address);
  let assemblyFormat = "$memory $size `align` $alignment attr-dict";
}

def NVTile_ViewOp : NVTile_Op<"view", [Pure]> {
  let summary = "The buffer at an address";
  let arguments = (ins I32:$address);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
}

def NVTile_SharedBaseOp : NVTile_Op<"shared_base", [Pure]> {
  let summary = "The start of the CTA's shared memory, aligned to 1024";
  let results = (outs I32:$address);
  let assemblyFormat = "attr-dict";
}

def NVTile_DescriptorOp : NVTile_Op<"descriptor", [Pure]> {
  let summary = "How a tensor core names the matrix at an address";
  let description = [{
    Rows are 128 bytes long if `swizzled`, and otherwise 16. Adding one to the
    result moves the matrix on by 16 bytes. The format is tcgen05's, or with
    `wgmma`, Hopper's.
  }];
  let arguments = (ins I32:$address, UnitAttr:$swizzled, UnitAttr:$wgmma);
  let results = (outs I64:$result);
  let assemblyFormat = 
      "(`wgmma` $wgmma^)? (`swizzled` $swizzled^)? $address attr-dict";
}

def NVTile_MapOp : NVTile_Op<"map", [Pure]> {
  let summary = "The same shared-memory offset in another CTA";
  let arguments = (ins I32:$address, Index:$rank);
  let results = (outs I32:$result);
  let assemblyFormat = "$address `to` $rank attr-dict";
}

def NVTile_SharedLoadOp : NVTile_Op<"shared.load", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads shared memory: with `remote`, at a mapped address";
  let arguments = (ins I32:$address, UnitAttr:$remote);
  let results = (outs AnyType:$result);
  let assemblyFormat =
      "(`remote` $remote^)? $address attr-dict `:` type($result)";
}

def NVTile_SharedStoreOp : NVTile_Op<"shared.store"> {
  let summary = "Writes shared memory: with `remote`, at a mapped address";
  let arguments = (ins AnyType:$value, I32:$address, UnitAttr:$remote);
  let assemblyFormat =
      "$value `to` (`remote` $remote^)? $address attr-dict `:` type($value)";
}

def NVTile_AsyncStoreOp : NVTile_Op<"async_store"> {
  let summary = "Starts writing four floats at a mapped address";
  let description = [{
    The bytes count towards `barrier`, which is in the same CTA, as they arrive.
  }];
  let arguments = (ins FixedVectorOfLengthAndType<[4], [F32]>:$value,
                       I32:$address, I32:$barrier);
  let assemblyFormat =
      "$value `to` $address `signal` $barrier attr-dict `:` type($value)";
}

//===----------------------------------------------------------------------===//
// Synchronization
//===----------------------------------------------------------------------===//

def NVTile_BarrierInitOp : NVTile_Op<"barrier.init", [NVTile_SingleThread]> {
  let summary = "Creates a barrier whose phases end after `count` arrivals";
  let arguments = (ins I32:$barrier, I32Attr:$count);
  let assemblyFormat = "$barrier `count` $count attr-dict";
}

def NVTile_BarrierWaitOp : NVTile_Op<"barrier.wait"> {
  let summary = "Waits for the end of the phase that has this parity";
  let description = [{
    With `acquire_cluster`, it also sees what other CTAs wrote.
  }];
  let arguments = (ins I32:$barrier, I32:$parity, UnitAttr:$acquire_cluster);
  let assemblyFormat = [{
    $barrier `parity` $parity (`acquire_cluster` $acquire_cluster^)? attr-dict
  }];
}

def NVTile_BarrierArriveOp
    : NVTile_Op<"barrier.arrive", [NVTile_SingleThread]> {
  let summary = "Arrives on a barrier: with `remote`, at a mapped address";
  let arguments = (ins I32:$barrier, UnitAttr:$remote);
  let assemblyFormat = "(`remote` $remote^)? $barrier attr-dict";
}

def NVTile_BarrierExpectOp
    : NVTile_Op<"barrier.expect", [NVTile_SingleThread]> {
  let summary = "Arrives, and holds the phase open until `bytes` have landed";
  let arguments = (ins I32:$barrier, I32Attr:$bytes);
  let assemblyFormat = "$barrier `bytes` $bytes attr-dict";
}

def NVTile_FenceOp : NVTile_Op<"fence"> {
  let summary = "Orders this thread's accesses";
  let description = [{
    | Kind | Orders |
    |---|---|
    | `barrier_init` | Barrier creation before its use by other CTAs |
    | `async_proxy` | Stores to shared memory before reads by TMA and tcgen05 |
    | `cluster_async_proxy` | The same for stores to other CTAs |
    | `tmem_before_sync`, `tmem_after_sync` | tcgen05 operations around a barrier |
    | `wgmma` | Writes to registers before their use by wgmma |
  }];
  let arguments = (ins NVTile_FenceKind:$kind);
  let assemblyFormat = "$kind attr-dict";
}

def NVTile_SyncOp : NVTile_Op<"sync"> {
  let summary = "Meets other threads, or another kernel";
  let description = [{
    `cluster_relaxed` orders no memory access. `previous_grid` waits until the
    kernel before this one is complete, and `start_next_grid` lets the one after
    it begin its set-up.
  }];
  let arguments = (ins NVTile_SyncKind:$kind);
  let assemblyFormat = "$kind attr-dict";
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

def NVTile_TmaLoadOp : NVTile_Op<"tma.load", [
    AttrSizedOperandSegments, NVTile_SingleThread]> {
  let summary = "Starts copying one box to shared memory";
  let description = [{
    The box lands at the same offset in each CTA of `mask`. With `pair`, the
    barrier may be that of the pair's other CTA.
  }];
  let arguments = (ins NVTile_Pointer:$map, Variadic<Index>:$coordinates,
                       I32:$dest, I32:$barrier, Optional<I16>:$mask,
                       DefaultValuedAttr<NVFP4_CachePolicy,
                                         "CachePolicy::Normal">:$cache,
                       UnitAttr:$pair);
  let assemblyFormat = [{
    (`pair` $pair^)? $map `[` $coordinates `]` `into` $dest `signal` $barrier
    (`mask` $mask^)? (`cache` $cache^)? attr-dict `:` qualified(type($map))
  }];
}

def NVTile_TmaPrefetchBoxOp
    : NVTile_Op<"tma.prefetch_box", [NVTile_SingleThread]> {
  let summary = "Starts bringing one box into L2";
  let arguments = (ins NVTile_Pointer:$map, Variadic<Index>:$coordinates);
  let assemblyFormat =
      "$map `[` $coordinates `]` attr-dict `:` qualified(type($map))";
}

def NVTile_TmaPrefetchOp : NVTile_Op<"tma.prefetch", [NVTile_SingleThread]> {
  let summary = "Starts fetching a tensor map";
  let arguments = (ins NVTile_Pointer:$map);
  let assemblyFormat = "$map attr-dict `:` qualified(type($map))";
}

//===----------------------------------------------------------------------===//
// tcgen05. With `pair`, an op acts in both CTAs of a pair.
//===----------------------------------------------------------------------===//

class NVTile_Tcgen05Op<string mnemonic, dag args, string format,
                       list<Trait> traits = []> : NVTile_Op<mnemonic, traits> {
  let arguments = !con(args, (ins UnitAttr:$pair));
  let assemblyFormat = "(`pair` $pair^)? " # format # " attr-dict";
}

def NVTile_TmemAllocOp : NVTile_Tcgen05Op<"tmem.alloc",
    (ins I32:$slot, I32Attr:$columns), "$columns `into` $slot"> {
  let summary = "Takes the CTA's tensor memory, and writes its address to `slot`";
}

def NVTile_TmemFreeOp : NVTile_Tcgen05Op<"tmem.free",
    (ins I32:$address, I32Attr:$columns), "$columns `at` $address"> {
  let summary = "Gives tensor memory back";
}

def NVTile_TmemLoadOp : NVTile_Op<"tmem.load"> {
  let summary = "Starts reading columns of 32 lanes, one lane for each thread";
  let arguments = (ins I32:$address);
  let results = (outs FixedVectorOfRankAndType<[1], [F32]>:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
}

def NVTile_TmemWaitOp : NVTile_Op<"tmem.wait"> {
  let summary = "Waits for this warp's reads of tensor memory";
  let assemblyFormat = "attr-dict";
}

def NVTile_CopyScalesOp : NVTile_Tcgen05Op<"tcgen05.copy_scales",
    (ins I64:$source, I32:$dest), "$source `to` $dest", [NVTile_SingleThread]> {
  let summary = "Starts copying one scale atom from shared to tensor memory";
}

def NVTile_MmaStepOp : NVTile_Tcgen05Op<"tcgen05.mma",
    (ins I32:$acc, I64:$lhs, I32:$lhs_scales, I64:$rhs, I32:$rhs_scales,
         I1:$accumulate, I64Attr:$columns,
         DefaultValuedAttr<NVTile_Collector, "Collector::Discard">:$collector),
    [{
      $acc `columns` $columns `,` $lhs `scale` $lhs_scales `,`
      $rhs `scale` $rhs_scales `accumulate` $accumulate
      (`collector` $collector^)?
    }], [NVTile_SingleThread]> {
  let summary = "Starts one MMA instruction on 128-byte swizzled operands";
}

def NVTile_CommitOp : NVTile_Tcgen05Op<"tcgen05.commit",
    (ins I32:$barrier, Optional<I16>:$mask), "$barrier (`mask` $mask^)?",
    [NVTile_SingleThread]> {
  let summary = "Arrives in each CTA of `mask` once earlier work is complete";
}

def NVTile_PauseOp : NVTile_Op<"pause"> {
  let summary = "Does nothing for this many cycles";
  let arguments = (ins I32Attr:$cycles);
  let assemblyFormat = "$cycles attr-dict";
}

#endif // NVFP4_DIALECT_NVTILE_MACHINEOPS_TD
