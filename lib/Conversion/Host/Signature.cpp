//===- Signature.cpp - How to call a compiled function --------------------===//

#include "nvfp4/Conversion/Host/Signature.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::nvfp4;

/// Version 2 added `divides`, `updated`, `global_scales` and sizes with a `+`.
static constexpr int64_t kVersion = 2;

bool nvfp4::isArgumentType(Type type) {
  if (auto memref = dyn_cast<MemRefType>(type))
    return memref.isStrided() && memref.getElementType().isIntOrFloat() &&
           llvm::is_contained({4, 8, 16, 32, 64},
                              memref.getElementTypeBitWidth());
  return type.isIndex() || type.isSignlessInteger(64) ||
         type.isSignlessInteger(32);
}

Type nvfp4::getRecordedType(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref ? MemRefType(MemRefType::Builder(memref).setMemorySpace({}))
                : type;
}

SmallVector<Parameter> Signature::getParameters() const {
  SmallVector<Parameter> parameters;
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    unsigned number = index;
    auto type = dyn_cast<MemRefType>(argument.type);
    parameters.push_back(
        {type ? Parameter::Kind::Pointer : Parameter::Kind::Scalar, number});
    if (!type)
      continue;
    auto addDynamic = [&](Parameter::Kind kind, ArrayRef<int64_t> values) {
      for (unsigned dim = 0; dim < values.size(); ++dim)
        if (ShapedType::isDynamic(values[dim]))
          parameters.push_back({kind, number, dim});
    };
    addDynamic(Parameter::Kind::Size, type.getShape());
    if (!type.getLayout().isIdentity())
      addDynamic(Parameter::Kind::Stride, type.getStridesAndOffset().first);
  }
  return parameters;
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

template <typename Range>
static ArrayAttr writeList(Builder &builder, const Range &items);

static Attribute write(Builder &builder, const SymbolicSize &size) {
  if (size.symbol.empty())
    return builder.getI64IntegerAttr(size.number);
  std::string text = size.symbol;
  if (size.number != 1)
    text += "/" + std::to_string(size.number);
  if (size.addend)
    text += "+" + std::to_string(size.addend);
  return builder.getStringAttr(text);
}

static Attribute write(Builder &builder, const Argument &argument) {
  NamedAttrList fields;
  fields.append("name", builder.getStringAttr(argument.name));
  fields.append("type", TypeAttr::get(argument.type));
  if (!argument.sizes.empty())
    fields.append("sizes", writeList(builder, argument.sizes));
  if (!argument.covers.empty())
    fields.append("covers", writeList(builder, argument.covers));
  if (argument.divides)
    fields.append("divides", write(builder, *argument.divides));
  if (argument.isWritten)
    fields.append("written", builder.getUnitAttr());
  if (argument.isUpdated)
    fields.append("updated", builder.getUnitAttr());
  if (argument.holdsGlobalScales)
    fields.append("global_scales", builder.getUnitAttr());
  return fields.getDictionary(builder.getContext());
}

static Attribute write(Builder &builder, const Signature &signature) {
  NamedAttrList fields;
  fields.append("name", builder.getStringAttr(signature.name));
  fields.append("arguments", writeList(builder, signature.arguments));
  if (signature.usesWorkspace)
    fields.append("workspace", builder.getUnitAttr());
  return fields.getDictionary(builder.getContext());
}

template <typename Range>
static ArrayAttr writeList(Builder &builder, const Range &items) {
  SmallVector<Attribute> list;
  for (const auto &item : items)
    list.push_back(write(builder, item));
  return builder.getArrayAttr(list);
}

void nvfp4::setSignatures(ModuleOp module, ArrayRef<Signature> signatures) {
  Builder builder(module);
  module->setAttr(kSignaturesAttrName,
                  builder.getDictionaryAttr(
                      {{"version", builder.getI64IntegerAttr(kVersion)},
                       {"functions", writeList(builder, signatures)}}));
}

//===----------------------------------------------------------------------===//
// Reading. Each function returns false if the attribute is malformed.
//===----------------------------------------------------------------------===//

/// A missing list is an empty one.
template <typename List>
static bool readList(Attribute attr, List &items);

static bool read(Attribute attr, int64_t &number) {
  auto integer = dyn_cast_or_null<IntegerAttr>(attr);
  if (!integer || !integer.getType().isSignlessInteger(64))
    return false;
  number = integer.getInt();
  return number >= 0;
}

static bool read(Attribute attr, std::string &text) {
  auto string = dyn_cast_or_null<StringAttr>(attr);
  text = string ? string.str() : "";
  return !text.empty();
}

static bool read(Attribute attr, SymbolicSize &size) {
  std::string text;
  if (!read(attr, text))
    return read(attr, size.number);
  auto [quotient, addend] = StringRef(text).split('+');
  auto [symbol, divisor] = quotient.split('/');
  size.symbol = symbol;
  auto readPositive = [](StringRef digits, int64_t &number) {
    return digits.empty() || (llvm::to_integer(digits, number) && number > 0);
  };
  return readPositive(divisor, size.number) &&
         readPositive(addend, size.addend);
}

static bool read(Attribute attr, Argument &argument) {
  auto fields = dyn_cast<DictionaryAttr>(attr);
  auto type = fields ? fields.getAs<TypeAttr>("type") : nullptr;
  if (!type || !isArgumentType(type.getValue()) ||
      !read(fields.get("name"), argument.name) ||
      !readList(fields.get("sizes"), argument.sizes) ||
      !readList(fields.get("covers"), argument.covers))
    return false;
  if (Attribute rows = fields.get("divides");
      rows && !read(rows, argument.divides.emplace()))
    return false;
  argument.type = type.getValue();
  argument.isWritten = fields.contains("written");
  argument.isUpdated = fields.contains("updated");
  argument.holdsGlobalScales = fields.contains("global_scales");
  auto memref = dyn_cast<MemRefType>(argument.type);
  return argument.sizes.size() == (memref ? memref.getNumDynamicDims() : 0) &&
         (!argument.divides || (memref && memref.getRank() == 1 &&
                                memref.getElementType().isInteger(32))) &&
         (argument.covers.empty() ||
          (argument.covers.size() <= 2 && memref && memref.getRank() >= 5));
}

static bool read(Attribute attr, Signature &signature) {
  auto fields = dyn_cast<DictionaryAttr>(attr);
  signature.usesWorkspace = fields && fields.contains("workspace");
  return fields && read(fields.get("name"), signature.name) &&
         readList(fields.get("arguments"), signature.arguments);
}

template <typename List>
static bool readList(Attribute attr, List &items) {
  auto list = dyn_cast_or_null<ArrayAttr>(attr);
  if (!list)
    return !attr;
  return llvm::all_of(
      list, [&](Attribute item) { return read(item, items.emplace_back()); });
}

FailureOr<std::vector<Signature>> nvfp4::getSignatures(ModuleOp module) {
  auto fields = module->getAttrOfType<DictionaryAttr>(kSignaturesAttrName);
  if (!fields)
    return emitError(module.getLoc())
           << "expected the module to have '" << kSignaturesAttrName
           << "', which --lower-to-nvvm records for the C host ABI";
  int64_t version = 0;
  bool hasVersion = read(fields.get("version"), version);
  if (hasVersion && version != kVersion)
    return emitError(module.getLoc())
           << "'" << kSignaturesAttrName << "' has version " << version
           << ", but this nvfp4 reads version " << kVersion;
  std::vector<Signature> signatures;
  if (!hasVersion || !readList(fields.get("functions"), signatures))
    return emitError(module.getLoc())
           << "'" << kSignaturesAttrName << "' is malformed";
  return signatures;
}
