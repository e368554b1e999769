//===- TensorMapEdit.cpp - Tensor maps as a kernel sees them --------------===//

#include "Instructions/TensorMapEdit.h"

#include "Instructions/MachineFamilies.h"

#include <cstring>

namespace nvfp4::sim {

static Location resolveMap(Warp &warp, const AddressOperand &operand,
                           unsigned lane, bool write = false) {
  return resolve(warp, 0, operand.space, operand.value(warp, lane),
                 sizeof(TensorMap), 64, write);
}

static Stamp lastEdit(const Location &map) {
  return map.shadow->leaf(map.offset).write;
}

static void checkAcquired(Warp &warp, const Location &map) {
  auto acquired = warp.cta.acquiredTensorMaps.find(map.data);
  Stamp edit = lastEdit(map);
  if (acquired != warp.cta.acquiredTensorMaps.end() && acquired->second == edit)
    return;
  if (edit)
    warp.hazard(
        FaultKind::Race, "the tensor map was edited at line ",
        warp.timeline.globalHistory[edit].site.line,
        ", but not released and then acquired with fence.proxy.tensormap");
  warp.warn(FaultKind::Race, "a tensor map in global memory is used without "
                             "an acquiring fence.proxy.tensormap");
}

FetchedTensorMap::FetchedTensorMap(Warp &warp, const AddressOperand &operand,
                                   unsigned lane)
    : location(resolveMap(warp, operand, lane)) {
  if (location.cta)
    fail(FaultKind::Descriptor,
         "a copy cannot use a tensor map in shared memory");
  if (location.shadow)
    checkAcquired(warp, location);
  std::memcpy(&map, location.data, sizeof(map));
  if (std::string rule = map.brokenRule(); !rule.empty())
    fail(FaultKind::Descriptor, "the tensor map is not valid: ", rule);
}

void FetchedTensorMap::useUntil(Warp &warp, Epoch epoch) const {
  if (!location.shadow)
    return;
  Access access = warp.asyncAccess(Agent::MapFetch, /*write=*/false, epoch);
  access.alternative = {warp.bulkCopies().component + 1,
                        warp.bulkCopies().issue(warp.active)};
  Accessor(warp, access).touch(location, sizeof(map));
}

Handler decodeTensorMapAcquire(Decoder &decoder) {
  decoder.immediate(1);
  return onWarp([address = decoder.address(0, Space::Generic)](Warp &warp) {
    for (unsigned lane : lanesOf(warp.active)) {
      Location map = resolveMap(warp, address, lane);
      if (!map.isGlobal())
        continue;
      Stamp edit = lastEdit(map);
      const Access &access = warp.timeline.globalHistory[edit];
      if (!edit || access.cluster != warp.timeline.cluster ||
          !access.byThread() ||
          warp.timeline.covers(warp.clock, View::TensorMap, access.epoch,
                               History::laneOf(edit)))
        warp.cta.acquiredTensorMaps[map.data] = edit;
    }
  });
}

static Handler decodeCopyAndRelease(Decoder &decoder) {
  decoder.requireAligned();
  decoder.require("tensormap::generic");
  takeOrdering(decoder, {});
  decoder.immediate(2);
  AddressOperand to = decoder.address(0, decoder.takeSpace());
  AddressOperand from = decoder.address(1, decoder.takeSpace());
  return onWarp([=](Warp &warp) {
    TensorMap map;
    Accessor reader(warp, warp.threadAccess(/*write=*/false));
    reader.read(resolveMap(warp, from, 0), sizeof(map), &map);
    reader.checkInitialized();
    Accessor(warp, warp.threadAccess(/*write=*/true))
        .write(resolveMap(warp, to, 0, /*write=*/true), sizeof(map), &map);
    warp.fenceProxy(View::TensorMap);
  });
}

namespace {
/// Where a field of tensormap.replace lies in a TensorMap.
struct Field {
  std::string_view name;
  size_t offset, bytes;
  /// 0 if it takes no ordinal.
  unsigned count = 0;
};
} // namespace

static Field takeField(Decoder &decoder) {
  constexpr unsigned rank = TensorMap::maxRank;
  static constexpr Field fields[] = {
      {"global_address", offsetof(TensorMap, address), 8},
      {"rank", offsetof(TensorMap, rankMinusOne), 1},
      {"box_dim", offsetof(TensorMap, box), 4, rank},
      {"global_dim", offsetof(TensorMap, dims), 8, rank},
      {"global_stride", offsetof(TensorMap, strides), 8, rank - 1},
      {"element_stride", offsetof(TensorMap, elementStrides), 1, rank},
      {"elemtype", offsetof(TensorMap, element), 1},
      {"interleave_layout", offsetof(TensorMap, interleave), 1},
      {"swizzle_mode", offsetof(TensorMap, swizzle), 1},
      {"swizzle_atomicity", offsetof(TensorMap, atomicity), 1},
      {"fill_mode", offsetof(TensorMap, fill), 1}};
  for (Field field : fields) {
    if (!decoder.take(field.name))
      continue;
    uint64_t ordinal = field.count ? decoder.immediate(1) : 0;
    if (field.count && ordinal >= field.count)
      decoder.unsupported("its ordinal is out of range");
    field.offset += ordinal * field.bytes;
    return field;
  }
  decoder.unsupported("it lacks a known field");
}

Handler decodeTensorMap(Decoder &decoder) {
  if (decoder.take("cp_fenceproxy"))
    return decodeCopyAndRelease(decoder);
  for (const char *qualifier : {"replace", "tile", "b1024"})
    decoder.require(qualifier);
  Field field = takeField(decoder);
  bool isWide = decoder.takeType().bits == 64;
  AddressOperand address = decoder.address(0, decoder.takeSpace());
  Reg source = decoder.integer(field.count ? 2 : 1);
  return onWarp([=](Warp &warp) {
    Accessor accessor(warp, warp.threadAccess(/*write=*/true));
    for (unsigned lane : lanesOf(warp.active)) {
      Location map = resolveMap(warp, address, lane,
                                /*write=*/true);
      uint64_t value =
          isWide ? warp.read(source)[lane] : uint32_t(warp.read(source)[lane]);
      std::array<std::byte, sizeof(TensorMap)> edited;
      std::memcpy(edited.data(), map.data, edited.size());
      std::memcpy(&edited[field.offset], &value, field.bytes);
      accessor.write(map, edited.size(), edited.data(), lane);
    }
  });
}

} // namespace nvfp4::sim
