//===- RingOps.td - Producer-consumer rings ----------------*- tablegen -*-===//
//
// A producer acquires a slot, fills it and commits it. The consumer waits for the
// slot, reads it and releases it. Both ends visit the slots in order.
//
//===----------------------------------------------------------------------===//

#ifndef NVFP4_DIALECT_NVTILE_RINGOPS_TD
#define NVFP4_DIALECT_NVTILE_RINGOPS_TD

include "nvfp4/Dialect/NVTile/NVTileBase.td"

def NVTile_RingCreateOp : NVTile_Op<"ring.create", [HasParent<"KernelOp">]> {
  let summary = "Declares a ring";
  let description = [{
    The producers of the CTAs along the `peers` axes write into each other's
    slots.

    With `overlap`, a ring of depth 1 alternates between two places that share
    that many columns. The consumer releases a slot once it has read the shared
    columns, and may go on reading the others until its next wait.
  }];
  let arguments = (ins DefaultValuedAttr<NVTile_Axes, "Axes::None">:$peers,
                       DefaultValuedAttr<I64Attr, "0">:$overlap);
  let results = (outs NVTile_RingType:$ring);
  let assemblyFormat = [{
    (`peers` $peers^)? (`overlap` $overlap^)? attr-dict
    `:` qualified(type($ring))
  }];
  let hasVerifier = 1;
}

// `cursor` is empty, or the slot's index and the parity of the lap.
class NVTile_RingCursorOp<string mnemonic> : NVTile_Op<mnemonic> {
  let arguments = (ins NVTile_RingType:$ring, Variadic<I32>:$cursor);
  string head = "$ring (`at` `[` $cursor^ `]`)? attr-dict "
                "`:` qualified(type($ring))";
  let hasVerifier = 1;
}

class NVTile_RingOpenOp<string mnemonic> : NVTile_RingCursorOp<mnemonic> {
  let results = (outs NVTile_SlotType:$slot, Variadic<AnyMemRef>:$buffers);
  let assemblyFormat = head # "custom<Buffers>(ref(type($ring)), type($buffers))";
  let builders = [OpBuilder<(ins "::mlir::Value":$ring), [{
    build($_builder, $_state, $_builder.getType<SlotType>(),
          ::llvm::cast<RingType>(ring.getType()).getBuffers(), ring,
          ::mlir::ValueRange());
  }]>];
}

class NVTile_RingCloseOp<string mnemonic> : NVTile_Op<mnemonic> {
  let arguments = (ins NVTile_SlotType:$slot);
  let assemblyFormat = "$slot attr-dict";
}

def NVTile_RingAcquireOp : NVTile_RingOpenOp<"ring.acquire"> {
  let summary = "Waits until the producer's next slot is empty";
}

def NVTile_RingCommitOp : NVTile_RingCloseOp<"ring.commit"> {
  let summary = "Hands a slot to the consumer once its writes complete";
}

def NVTile_RingWaitOp : NVTile_RingOpenOp<"ring.wait"> {
  let summary = "Waits until the consumer's next slot is full";
}

def NVTile_RingReleaseOp : NVTile_RingCloseOp<"ring.release"> {
  let summary = "Hands a slot back to the producer once its reads complete";
}

def NVTile_RingDrainOp : NVTile_RingCursorOp<"ring.drain"> {
  let summary = "Waits until every slot is empty";
  let description = [{
    This keeps a CTA alive while other CTAs may still signal it.
  }];
  let assemblyFormat = head;
}

def NVTile_RingBarrierOp : NVTile_Op<"ring.barrier", [Pure]> {
  let summary = "The barrier on which writes into an acquired slot complete";
  let arguments = (ins NVTile_SlotType:$slot);
  let results = (outs I32:$result);
  let assemblyFormat = "$slot attr-dict";
}

def NVTile_RingIsHighOp : NVTile_Op<"ring.is_high", [Pure]> {
  let summary = "Whether an overlapped slot is in the higher of its two places";
  let description = [{
    The higher place shares its first columns, and the lower one its last.
  }];
  let arguments = (ins NVTile_SlotType:$slot);
  let results = (outs I1:$result);
  let assemblyFormat = "$slot attr-dict";
}

#endif // NVFP4_DIALECT_NVTILE_RINGOPS_TD
