nvfp4_add_mma_family(Wgmma
  BalanceRegisters.cpp
  Budgets.cpp
  Costs.cpp
  ExpandWgmmas.cpp
  OverlapStages.cpp
  Patterns.cpp
  Wgmma.cpp)
