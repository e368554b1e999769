//===- OperandParser.h - Parses operands and constants ----------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_PTX_OPERANDPARSER_H
#define NVFP4_SIMULATOR_PTX_OPERANDPARSER_H

#include "PTX/Lexer.h"
#include "PTX/Syntax.h"

namespace nvfp4::sim {

/// A cursor over tokens.
class OperandParser {
public:
  explicit OperandParser(std::string_view source) : tokens(tokenize(source)) {}

protected:
  /// Counts one level of brackets for as long as it lives.
  struct Nesting {
    explicit Nesting(OperandParser &parser);
    ~Nesting() { --parser.depth; }
    OperandParser &parser;
  };

  const Token &peek() const { return tokens[position]; }
  const Token &next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void expected(std::string_view what) const;

  Operand parseOperand();
  /// Comma-separated operands, and then `closer`.
  std::vector<Operand> parseOperands(std::string_view closer);
  /// A constant expression whose operators bind at least as tightly as given.
  int64_t parseInteger(int minPrecedence = 0);
  /// A literal that is a size or a count.
  uint32_t parseCount();

private:
  Operand parseLiteral();
  Operand parseUnary();
  int64_t parseBinary(int64_t left, int minPrecedence);
  Operand parseNameOrConstant();

  std::vector<Token> tokens;
  size_t position = 0;
  unsigned depth = 0;
};

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_PTX_OPERANDPARSER_H
