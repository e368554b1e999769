//===- OperandParser.cpp - Parses PTX operands and constant expressions ---===//

#include "PTX/OperandParser.h"

#include "Numerics/Float.h"

#include <charconv>

namespace nvfp4::sim {

uint64_t encodeLiteral(const Operand &operand, Type type) {
  if (type.kind == Type::Pred)
    return operand.value != 0;
  if (type.kind != Type::Float || type.count != 1 ||
      operand.kind == Operand::Integer ||
      (operand.kind == Operand::Single ? type.bits == 32 : type.bits == 64))
    return operand.value;
  double value = operand.kind == Operand::Double
                     ? std::bit_cast<double>(operand.value)
                     : std::bit_cast<float>(uint32_t(operand.value));
  if (type.bits == 64)
    return std::bit_cast<uint64_t>(value);
  if (type.bits == 32)
    return formats::f32.encode(value);
  return (type == "bf16" ? formats::bf16 : formats::f16).encode(value);
}

OperandParser::Nesting::Nesting(OperandParser &parser) : parser(parser) {
  if (++parser.depth > 256)
    parser.expected("less nesting");
}

const Token &OperandParser::next() {
  if (peek().kind == Token::End)
    expected("more text");
  return tokens[position++];
}

bool OperandParser::accept(std::string_view text) {
  if (peek().text != text)
    return false;
  next();
  return true;
}

void OperandParser::expect(std::string_view text) {
  if (!accept(text))
    expected(concat("'", text, "'"));
}

std::string_view OperandParser::expect(Token::Kind kind,
                                       std::string_view what) {
  if (peek().kind != kind)
    expected(what);
  return next().text;
}

void OperandParser::expected(std::string_view what) const {
  fail(FaultKind::Unsupported, "line ", peek().line, ": expected ", what,
       ", but found '", peek().text.substr(0, 80), "'");
}

Operand OperandParser::parseLiteral() {
  if (accept("WARP_SZ"))
    return {.value = 32};
  if (peek().kind != Token::Number)
    expected("an operand");
  std::string_view text = peek().text;
  char prefix = text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0;
  auto convert = [&](auto value, size_t skip, auto... base) {
    const char *end = text.data() + text.size();
    auto result = std::from_chars(&text[0] + skip, end, value, base...);
    if (result.ec != std::errc() || result.ptr != end)
      expected("a number");
    next();
    return std::bit_cast<int64_t>(value);
  };
  if (prefix == 'f' || prefix == 'd')
    return {.kind = prefix == 'f' ? Operand::Single : Operand::Double,
            .value = convert(uint64_t(), 2, 16)};
  if (text.ends_with('U'))
    text.remove_suffix(1);
  if (prefix == 'x' || prefix == 'b')
    return {.value = convert(uint64_t(), 2, prefix == 'x' ? 16 : 2)};
  if (text.find_first_of(".eE") != text.npos)
    return {.kind = Operand::Double, .value = convert(double(), 0)};
  return {.value = convert(uint64_t(), 0, text[0] == '0' ? 8 : 10)};
}

Operand OperandParser::parseUnary() {
  Nesting nesting(*this);
  if (accept("(")) {
    Operand inner = {.value = parseInteger()};
    expect(")");
    return inner;
  }
  if (accept("~"))
    return {.value = ~parseUnary().value};
  if (accept("+"))
    return parseUnary();
  if (!accept("-"))
    return parseLiteral();
  Operand operand = parseUnary();
  if (operand.kind == Operand::Integer)
    operand.value = -uint64_t(operand.value);
  else
    operand.value ^= uint64_t(1) << (operand.kind == Operand::Single ? 31 : 63);
  return operand;
}

/// How tightly a binary operator binds, or -1 for any other token.
static int precedence(std::string_view text) {
  static constexpr std::pair<std::string_view, int> operators[] = {
      {"|", 0}, {"^", 1}, {"&", 2}, {"<<", 3}, {">>", 3},
      {"+", 4}, {"-", 4}, {"*", 5}, {"/", 5}};
  for (auto [spelling, level] : operators)
    if (text == spelling)
      return level;
  return -1;
}

static int64_t evaluate(char op, uint64_t a, uint64_t b) {
  switch (op) {
  case '|':
    return a | b;
  case '^':
    return a ^ b;
  case '&':
    return a & b;
  case '<':
    return a << (b & 63);
  case '>':
    return int64_t(a) >> (b & 63);
  case '+':
    return a + b;
  case '-':
    return a - b;
  case '*':
    return a * b;
  default:
    return int64_t(a) / int64_t(b);
  }
}

int64_t OperandParser::parseBinary(int64_t left, int minPrecedence) {
  while (precedence(peek().text) >= minPrecedence) {
    std::string_view op = next().text;
    int64_t right = parseInteger(precedence(op) + 1);
    if (op == "/" && right <= 0)
      expected("a positive divisor before this");
    left = evaluate(op[0], left, right);
  }
  return left;
}

int64_t OperandParser::parseInteger(int minPrecedence) {
  Operand first = parseUnary();
  if (first.kind != Operand::Integer)
    expected("an integer before this");
  return parseBinary(first.value, minPrecedence);
}

uint32_t OperandParser::parseCount() {
  Operand literal = parseLiteral();
  if (literal.kind != Operand::Integer || uint64_t(literal.value) > INT32_MAX)
    expected("a count below 2^31 before this");
  return literal.value;
}

Operand OperandParser::parseNameOrConstant() {
  bool negated = accept("!");
  if (!negated && (peek().kind != Token::Name || peek().text == "WARP_SZ")) {
    Operand constant = parseUnary();
    if (constant.kind == Operand::Integer)
      constant.value = parseBinary(constant.value, 0);
    return constant;
  }
  Operand operand = {.kind = Operand::Name,
                     .name = expect(Token::Name, "a name"),
                     .negated = negated};
  if (operand.name == "generic" && accept("(")) {
    operand.name = expect(Token::Name, "a variable");
    expect(")");
  }
  operand.value = parseBinary(0, precedence("+"));
  return operand;
}

Operand OperandParser::parseOperand() {
  Nesting nesting(*this);
  if (accept("{"))
    return {.kind = Operand::Vector, .elements = parseOperands("}")};
  if (peek().text == "(" && tokens[position + 1].kind != Token::Number &&
      tokens[position + 1].text != "(" && tokens[position + 1].text != "-") {
    next();
    return {.kind = Operand::List, .elements = parseOperands(")")};
  }
  if (accept("[")) {
    Operand address = parseNameOrConstant();
    address.kind = Operand::Address;
    if (accept(",")) {
      std::vector<Operand> rest = parseOperands("]");
      if (!rest.empty() && rest.back().kind == Operand::Vector)
        rest = std::vector(rest.back().elements);
      address.elements = std::move(rest);
    } else {
      expect("]");
    }
    return address;
  }
  Operand operand = parseNameOrConstant();
  if (accept("|"))
    return {.kind = Operand::Pair,
            .elements = {operand, parseNameOrConstant()}};
  return operand;
}

std::vector<Operand> OperandParser::parseOperands(std::string_view closer) {
  std::vector<Operand> operands;
  if (accept(closer))
    return operands;
  do
    operands.push_back(parseOperand());
  while (accept(","));
  expect(closer);
  return operands;
}

} // namespace nvfp4::sim
