// Instantiates CUTLASS's NVFP4 GEMM for the B200, and tells a caller how to
// launch it through the driver API. The build defines TILE_M, TILE_N, TILE_K,
// CLUSTER_M and CLUSTER_N. A TILE_M of 256 selects the kernel for CTA pairs.

#include "cute/tensor.hpp"
#include "cutlass/device_kernel.h"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/kernel/gemm_universal.hpp"

#include <cstring>

using cute::Int;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

using Input = cutlass::nv_float4_t<cutlass::float_e2m1_t>;
using Output = cutlass::half_t;
using Arch = cutlass::arch::Sm100;
using OpClass = cutlass::arch::OpClassBlockScaledTensorOp;
using Tile = cute::Shape<Int<TILE_M>, Int<TILE_N>, Int<TILE_K>>;
using Cluster = cute::Shape<Int<CLUSTER_M>, Int<CLUSTER_N>, Int<1>>;
using Schedule =
    std::conditional_t<TILE_M == 256,
                       cutlass::gemm::KernelTmaWarpSpecialized2SmNvf4Sm100,
                       cutlass::gemm::KernelTmaWarpSpecialized1SmNvf4Sm100>;

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    Arch, OpClass, Tile, Cluster,
    cutlass::epilogue::collective::EpilogueTileAuto, float, float, void,
    RowMajor, 8, Output, RowMajor, 8,
    cutlass::epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    Arch, OpClass, Input, RowMajor, 32, Input, ColumnMajor, 32, float, Tile,
    Cluster,
    cutlass::gemm::collective::StageCountAutoCarveout<sizeof(
        Epilogue::SharedStorage)>,
    Schedule>::CollectiveOp;
using Kernel =
    cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>,
                                         Mainloop, Epilogue>;

template __global__ void
cutlass::device_kernel<Kernel>(CUTLASS_GRID_CONSTANT const Kernel::Params);

struct Launch {
  dim3 grid;
  dim3 block;
  unsigned sharedBytes;
  unsigned parameterBytes;
  char parameters[4096];
};
static_assert(sizeof(Kernel::Params) <= sizeof(Launch::parameters));

/// Describes the launch for D = A * transpose(B). Returns 0 on success.
extern "C" int prepareLaunch(Launch *launch, int m, int n, int k,
                             const Input::DataType *a,
                             const Input::ScaleFactorType *scalesA,
                             const Input::DataType *b,
                             const Input::ScaleFactorType *scalesB, Output *d) {
  using Scales = Mainloop::Sm1xxBlkScaledConfig;
  Kernel::Arguments arguments{};
  arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
  arguments.problem_shape = {m, n, k, 1};
  arguments.hw_info.sm_count = 148;

  auto &mainloop = arguments.mainloop;
  mainloop.ptr_A = a;
  mainloop.ptr_B = b;
  mainloop.ptr_SFA = scalesA;
  mainloop.ptr_SFB = scalesB;
  cute::get<0>(mainloop.dA) = k;
  cute::get<0>(mainloop.dB) = k;
  mainloop.layout_SFA = Scales::tile_atom_to_shape_SFA(arguments.problem_shape);
  mainloop.layout_SFB = Scales::tile_atom_to_shape_SFB(arguments.problem_shape);
  arguments.epilogue.ptr_D = d;
  cute::get<0>(arguments.epilogue.dD) = n;
  if (!Kernel::can_implement(arguments) ||
      Kernel::get_workspace_size(arguments) != 0)
    return 1;

  Kernel::Params parameters =
      Kernel::to_underlying_arguments(arguments, nullptr);
  launch->grid = Kernel::get_grid_shape(parameters);
  launch->block = Kernel::get_block_shape();
  launch->sharedBytes = Kernel::SharedStorageSize;
  launch->parameterBytes = sizeof parameters;
  std::memcpy(launch->parameters, &parameters, sizeof parameters);
  return 0;
}
