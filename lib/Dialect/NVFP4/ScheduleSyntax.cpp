//===- ScheduleSyntax.cpp - Parsing and printing schedules ----------------===//

#include "nvfp4/Dialect/NVFP4/NVFP4.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace mlir::nvfp4;

static ParseResult parseValue(AsmParser &parser, int64_t &value) {
  return parser.parseInteger(value);
}

static ParseResult parseValue(AsmParser &parser, bool &value) {
  value = succeeded(parser.parseOptionalKeyword("true"));
  if (value || succeeded(parser.parseOptionalKeyword("false")))
    return success();
  return parser.emitError(parser.getCurrentLocation(),
                          "expected 'true' or 'false'");
}

template <size_t N>
static ParseResult parseValue(AsmParser &parser,
                              std::array<int64_t, N> &value) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t, N> list;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parser.parseInteger(list.emplace_back());
      }))
    return failure();
  if (list.size() != N)
    return parser.emitError(loc)
           << "expected " << N << " integers, but got " << list.size();
  llvm::copy(list, value.begin());
  return success();
}

template <typename Enum>
static ParseResult parseValue(AsmParser &parser, Enum &value) {
  FailureOr<Enum> parsed = FieldParser<Enum>::parse(parser);
  value = parsed.value_or(value);
  return failure(failed(parsed));
}

/// Parses `key = value` into the field that `key` names.
static ParseResult parseField(AsmParser &parser, Schedule &schedule) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef key;
  if (parser.parseKeyword(&key) || parser.parseEqual())
    return failure();

  std::optional<ParseResult> result;
  SmallVector<StringRef> keys;
  Schedule::forEachField([&](StringRef name, auto member) {
    keys.push_back(name);
    if (name != key)
      return;
    auto &field = schedule.*member;
    if (field.isGiven()) {
      result = parser.emitError(loc) << "'" << key << "' is given twice";
      return;
    }
    auto value = *field;
    result = parseValue(parser, value);
    field = value;
  });
  if (result)
    return *result;
  return parser.emitError(loc)
         << "unknown schedule field '" << key << "'; the fields are " << keys;
}

Attribute ScheduleAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  auto emitError = [&] { return parser.emitError(loc); };
  std::string name;
  if (parser.parseLess() ||
      parser.parseKeyword("target", ", which comes first in a schedule") ||
      parser.parseEqual() || parser.parseKeywordOrString(&name))
    return {};
  Schedule schedule(parser.getBuilder().getStringAttr(name));
  while (succeeded(parser.parseOptionalComma()))
    if (parseField(parser, schedule))
      return {};
  if (parser.parseGreater())
    return {};
  return getChecked(emitError, parser.getContext(), schedule);
}

template <typename T>
static void printValue(AsmPrinter &printer, T value) {
  printer << value;
}

template <size_t N>
static void printValue(AsmPrinter &printer, std::array<int64_t, N> value) {
  printer << '[' << ArrayRef(value) << ']';
}

void ScheduleAttr::print(AsmPrinter &printer) const {
  const Schedule &schedule = getValue();
  printer << "<target = " << schedule.targetName;
  Schedule::forEachField([&](StringRef key, auto member) {
    if (!(schedule.*member).isGiven())
      return;
    printer << ", " << key << " = ";
    printValue(printer, *(schedule.*member));
  });
  printer << '>';
}
