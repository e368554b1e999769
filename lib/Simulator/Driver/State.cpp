//===- State.cpp - What the driver API's handles refer to -----------------===//

#include "Driver/State.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <mutex>

using namespace nvfp4::sim;
using namespace nvfp4::sim::driver;

static std::recursive_mutex theLock;
/// Never destroyed, since programs call the driver from exit handlers.
static State *theState = nullptr;

static std::string_view setting(const char *name, const char *otherwise) {
  const char *value = std::getenv(name);
  return value && *value ? value : otherwise;
}

/// A variable that holds a number from 1 to `limit`.
static uint64_t countSetting(const char *name, uint64_t otherwise,
                             uint64_t limit) {
  std::string_view text = setting(name, "");
  if (text.empty())
    return otherwise;
  uint64_t count = 0;
  const char *end = &text.back() + 1;
  if (std::from_chars(&text.front(), end, count).ptr != end || count == 0 ||
      count > limit)
    refuse(CUDA_ERROR_NO_DEVICE, FaultKind::Misuse, name, " is '", text,
           "', but must be a number from 1 to ", limit);
  return count;
}

static Chip chooseChip() {
  static constexpr Chip chips[] = {
      {"b200", "Simulated NVIDIA B200", 100, 148, 178, 126},
      {"b300", "Simulated NVIDIA B300", 103, 148, 268, 126},
      {"h100", "Simulated NVIDIA H100", 90, 132, 79, 50},
      {"h200", "Simulated NVIDIA H200", 90, 132, 139, 60}};
  std::string_view key = setting("NVFP4_SIM_DEVICE", "b200");
  const Chip *found = std::ranges::find(chips, key, &Chip::key);
  if (found == std::end(chips))
    refuse(CUDA_ERROR_NO_DEVICE, FaultKind::Misuse, "NVFP4_SIM_DEVICE is '",
           key, "', but must be b200, b300, h100 or h200");

  Chip chip = *found;
  chip.multiprocessors =
      countSetting("NVFP4_SIM_SMS", chip.multiprocessors, chip.multiprocessors);
  return chip;
}

static bool hazardsWarn() {
  std::string_view mode = setting("NVFP4_SIM_HAZARDS", "fail");
  if (mode != "fail" && mode != "warn")
    refuse(CUDA_ERROR_NO_DEVICE, FaultKind::Misuse, "NVFP4_SIM_HAZARDS is '",
           mode, "', but must be fail or warn");
  return mode == "warn";
}

static std::unique_ptr<Profiler> makeProfiler(const Chip &chip) {
  std::string_view counters = setting("NVFP4_SIM_COUNTERS", "0");
  std::string tracePath(setting("NVFP4_SIM_TRACE", ""));
  if (tracePath.starts_with("~/"))
    tracePath.replace(0, 1, setting("HOME", "~"));
  if (counters != "0" && counters != "1")
    refuse(CUDA_ERROR_NO_DEVICE, FaultKind::Misuse, "NVFP4_SIM_COUNTERS is '",
           counters, "', but must be 0 or 1");
  if (counters == "0" && tracePath.empty())
    return nullptr;
  if (chip.architecture < 100)
    refuse(CUDA_ERROR_NO_DEVICE, FaultKind::Unsupported,
           "counters and traces model Blackwell, but the chip is ", chip.key);
  return std::make_unique<Profiler>(counters == "1", tracePath);
}

State::State(const Chip &chip)
    : chip(chip),
      device({.architecture = chip.architecture,
              .multiprocessors = chip.multiprocessors,
              .hazardsWarn = hazardsWarn(),
              .maxSteps = countSetting("NVFP4_SIM_STEPS",
                                       DeviceConfig().maxSteps, INT64_MAX)}),
      profiler(makeProfiler(chip)), primary(contexts.add({nextId++})) {}

std::vector<CUcontext> &State::stack() {
  // A thread-local vector would be gone by the time that exit handlers run.
  thread_local uint64_t thread = nextId++;
  return stacksByThread[thread];
}

bool State::isLive(CUcontext context) const {
  return contexts.contains(context) && (context != primary || primaryUses);
}

CUcontext State::current() {
  CUcontext context = top();
  require(context, CUDA_ERROR_INVALID_CONTEXT);
  require(isLive(context), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  require(context->failure == CUDA_SUCCESS, context->failure);
  return context;
}

CUcontext State::contextOf(CUstream stream) {
  if (isDefaultStream(stream))
    return current();
  CUcontext context = streams[stream].context;
  require(context->failure == CUDA_SUCCESS, context->failure);
  return context;
}

CUcontext State::synchronize(CUstream stream) {
  CUcontext context = contextOf(stream);
  device.synchronize();
  return context;
}

void State::clear(CUcontext context) {
  device.synchronize();
  auto owned = [&](const auto &object) { return object.context == context; };
  functions.removeIf(
      [&](const CUfunc_st &function) { return owned(*function.module); });
  modules.removeIf(owned);
  streams.removeIf(owned);
  events.removeIf(owned);
  std::erase_if(buffers, [&](const auto &entry) {
    return owned(entry.second) && device.release(entry.first);
  });
  *context = {nextId++, context->flags};
}

static CUresult statusOf(const std::function<void()> &body) {
  std::lock_guard guard(theLock);
  try {
    body();
  } catch (CUresult status) {
    return status;
  } catch (const std::bad_alloc &) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  } catch (const std::exception &exception) {
    printFault({FaultKind::Unsupported, exception.what()});
    return CUDA_ERROR_UNKNOWN;
  }
  return CUDA_SUCCESS;
}

CUresult driver::enter(const std::function<void(State &)> &body) {
  return statusOf([&] {
    require(theState, CUDA_ERROR_NOT_INITIALIZED);
    body(*theState);
  });
}

CUresult cuInit(unsigned flags) {
  return statusOf([&] {
    require(flags == 0);
    if (!theState)
      theState = new State(chooseChip());
  });
}
