//===- Device.cpp - A simulated GPU ---------------------------------------===//

#include "Device.h"

#include "Machine/Grid.h"
#include "PTX/Assembler.h"

#include <cstring>

namespace nvfp4::sim {
namespace {

class LoadedModule : public Module {
public:
  LoadedModule(GlobalMemory &memory, std::string_view ptx, bool hazardsWarn)
      : memory(memory), source(ptx), reporter(source, hazardsWarn) {}
  ~LoadedModule() override {
    for (const GlobalVariable &variable : variables)
      memory.release(variable.address);
  }

  void assemble();

  GlobalMemory &memory;
  std::string source;
  Reporter reporter;
  std::vector<Program> programs;

private:
  GlobalAddresses allocateVariables(const ParsedModule &parsed);
};

} // namespace

static void initialize(const Variable &variable, const NameScope &scope,
                       const GlobalAddresses &addresses) {
  auto *data = reinterpret_cast<std::byte *>(addresses.at(&variable));
  std::memset(data, 0, variable.bytes);
  for (const Operand &operand : variable.values) {
    uint64_t value = operand.value;
    if (operand.kind != Operand::Name) {
      value = encodeLiteral(operand, variable.type);
    } else if (auto other = scope.variables.find(operand.name);
               other != scope.variables.end() &&
               addresses.contains(&other->second)) {
      value += addresses.at(&other->second);
    } else {
      fail(FaultKind::Unsupported, "line ", variable.line, ": '", operand.name,
           "' is not a global variable");
    }
    std::memcpy(data, &value,
                std::min<size_t>(variable.type.bytes(), sizeof(value)));
    data += variable.type.bytes();
  }
}

GlobalAddresses LoadedModule::allocateVariables(const ParsedModule &parsed) {
  GlobalAddresses addresses;
  for (const NameScope &scope : parsed.scopes) {
    for (const auto &[name, variable] : scope.variables) {
      if (variable.space != Space::Global && variable.space != Space::Constant)
        continue;
      uint64_t address = memory.allocate(variable.bytes);
      if (!address)
        fail(FaultKind::Unsupported, "line ", variable.line,
             ": there is no memory for '", name, "'");
      variables.push_back({std::string(name), address, variable.bytes});
      addresses[&variable] = address;
    }
  }
  for (const auto &entry : addresses)
    initialize(*entry.first, parsed.scopes.front(), addresses);
  return addresses;
}

void LoadedModule::assemble() {
  std::unique_ptr<ParsedModule> parsed = parseModule(source);
  target = parsed->target;
  GlobalAddresses addresses = allocateVariables(*parsed);
  for (const Function &function : parsed->functions)
    if (function.isEntry && function.hasBody)
      programs.push_back(Assembler::assemble(
          *parsed, function, addresses, kernels.emplace_back(function.info)));
}

std::unique_ptr<Module> Device::loadModule(std::string_view ptx) {
  auto module = std::make_unique<LoadedModule>(memory, ptx, device.hazardsWarn);
  module->assemble();
  return module;
}

std::optional<Fault> Device::launch(Module &module, size_t kernel,
                                    const LaunchConfig &config) {
  // An endless chain of dependent launches must not fill the host's memory.
  constexpr size_t maxHistory = 1 << 22;
  if (!config.dependent || memory.history.size() > maxHistory)
    synchronize();
  auto &loaded = static_cast<LoadedModule &>(module);
  auto inKernel = [&](Fault fault) {
    fault.message +=
        concat("\n  in kernel ", module.kernels[kernel].name.substr(0, 120));
    return fault;
  };
  try {
    Grid(device, memory, loaded.programs[kernel], loaded.reporter, config)
        .run();
  } catch (const Fault &fault) {
    return inKernel(fault);
  } catch (const std::bad_alloc &) {
    return inKernel({FaultKind::Unsupported, "the host is out of memory"});
  }
  return std::nullopt;
}

void Device::synchronize() { memory.forgetAccesses(); }

} // namespace nvfp4::sim
