//===- ValueNumbering.cpp - Which values are computed alike ---------------===//

#include "ValueNumbering.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::nvfp4;

bool ValueNumbering::areEquivalent(Value x, Value y) {
  if (x == y)
    return true;
  if (!x || !y || !x.getDefiningOp() || !y.getDefiningOp())
    return false;
  visit(x.getDefiningOp());
  visit(y.getDefiningOp());
  return haveSameNumber(x, y);
}

void ValueNumbering::forget(Operation *op) {
  numbers.erase(op);
  if (auto found = hashOfLeader.find(op); found != hashOfLeader.end()) {
    llvm::erase(leaders[found->second], op);
    hashOfLeader.erase(found);
  }
}

void ValueNumbering::visit(Operation *root) {
  // An op has a number of its own until its inputs have theirs.
  SmallVector<std::pair<Operation *, bool>> stack{{root, false}};
  while (!stack.empty()) {
    auto [op, isReady] = stack.pop_back_val();
    if (isReady) {
      assignNumber(op);
      continue;
    }
    if (!numbers.try_emplace(op, ++lastNumber).second ||
        !isMemoryEffectFree(op))
      continue;
    stack.emplace_back(op, true);
    SetVector<Value> inputs;
    getUsedValuesDefinedAbove(op->getRegions(), inputs);
    inputs.insert_range(op->getOperands());
    for (Value input : inputs)
      if (Operation *producer = input.getDefiningOp())
        stack.emplace_back(producer, false);
  }
}

void ValueNumbering::assignNumber(Operation *op) {
  uint64_t key = hash(op);
  SmallVector<Operation *, 1> &candidates = leaders[key];
  for (Operation *leader : candidates) {
    // What a body's values stand for is settled when the body is compared.
    DenseMap<Value, Value> bound;
    if (OperationEquivalence::isEquivalentTo(
            op, leader,
            [&](Value x, Value y) {
              return success(bound.lookup(x) == y || haveSameNumber(x, y));
            },
            [&](Value x, Value y) { bound[x] = y; },
            OperationEquivalence::IgnoreLocations)) {
      numbers[op] = numbers.lookup(leader);
      return;
    }
  }
  candidates.push_back(op);
  hashOfLeader[op] = key;
}

bool ValueNumbering::haveSameNumber(Value x, Value y) const {
  if (x == y)
    return true;
  auto first = dyn_cast<OpResult>(x), second = dyn_cast<OpResult>(y);
  if (!first || !second || first.getResultNumber() != second.getResultNumber())
    return false;
  unsigned number = numbers.lookup(first.getOwner());
  return number != 0 && number == numbers.lookup(second.getOwner());
}

unsigned ValueNumbering::hash(Operation *op) const {
  // The values inside `op` are told apart by the order of their first uses.
  DenseMap<Value, unsigned> inside;
  auto hashValue = [&](Value value) -> llvm::hash_code {
    if (op->isAncestor(value.getParentBlock()->getParentOp()))
      return inside.try_emplace(value, inside.size()).first->second;
    if (auto result = dyn_cast<OpResult>(value))
      return llvm::hash_combine(numbers.lookup(result.getOwner()),
                                result.getResultNumber());
    return hash_value(value);
  };
  llvm::hash_code code = 0;
  op->walk([&](Operation *inner) {
    code = llvm::hash_combine(code, OperationEquivalence::computeHash(
                                        inner, hashValue,
                                        OperationEquivalence::ignoreHashValue,
                                        OperationEquivalence::IgnoreLocations));
  });
  return code;
}
