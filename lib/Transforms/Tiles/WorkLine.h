//===- WorkLine.h - All of a launch's work, end to end ----------*- C++ -*-===//

#ifndef NVFP4_TRANSFORMS_TILES_WORKLINE_H
#define NVFP4_TRANSFORMS_TILES_WORKLINE_H

#include "TileGrid.h"

namespace mlir::nvfp4 {

/// The loops of a sequential tile program, from the outside in.
struct TileProgram {
  /// Null if there is one problem.
  scf::ForOp problems;
  scf::ForallOp tiles;
  scf::ForOp depth;
  nvtile::StoreOp store;
};

/// Returns the steps that a loop up to `depth` takes. Even with an empty K, a
/// tile must be stored, so there is at least one.
inline Int countSteps(Int depth, const nvtile::KernelSchedule &schedule) {
  return depth.ceilDiv(schedule.getTileK()).max(1);
}

/// A line on which lie the K steps of all tiles of all problems, each as long
/// as it takes. Lengths are `i64`.
class WorkLine {
public:
  /// A point on the line, rounded down to the start of a step.
  struct Position {
    Int problem, tile, step;
    /// The length from the point itself to the end of its tile.
    Int rest;
  };

  /// `b` must stay ahead of the program's outermost loop.
  WorkLine(KernelBuilder &b, const TileProgram &program)
      : b(b), program(program), schedule(nvtile::getSchedule(program.store)) {}

  Int getLength();
  Int getLongestStep() { return getStepLength(b.index(schedule.getTileN())); }

  /// A point at or past the line's end is after the last problem's last tile.
  Position locate(Int point);

private:
  /// One problem's part of the line. It is made of strips of tiles that run
  /// down the output's M, of which the last may be narrower than the others.
  struct Stretch {
    /// Tiles in a strip, and steps in a tile.
    Int rows, steps;
    /// The lengths of a step of a last tile, of a strip, and of it all.
    Int edgeStep, strip, length;
  };

  Stretch describe(Value problem);
  Int getStepLength(Int columns);

  KernelBuilder &b;
  TileProgram program;
  nvtile::KernelSchedule schedule;
};

inline Int toLength(Int index) { return index.toInteger(64); }
Int toIndex(KernelBuilder &b, Value length);

} // namespace mlir::nvfp4

#endif // NVFP4_TRANSFORMS_TILES_WORKLINE_H
