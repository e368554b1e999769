# Says, for each role that touches global memory, whether it waits before it does.
/nvtile\.kernel / { kernel = $2 }
/nvtile\.role / { role = $2; waited = touched = 0 }
/nvtile\.sync previous_grid/ { waited = 1 }
/nvtile\.tma\.load|llvm\.(load|store)/ && !touched++ { print kernel, role, waited ? "waits" : "is early" }
