//===- Lexer.h - Splits PTX into tokens -------------------------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_PTX_LEXER_H
#define NVFP4_SIMULATOR_PTX_LEXER_H

#include <cstdint>
#include <string_view>
#include <vector>

namespace nvfp4::sim {

struct Token {
  /// A Name includes any dotted qualifiers; a Directive is one dotted word.
  enum Kind { Name, Directive, Number, String, Punctuation, End };

  Kind kind;
  std::string_view text;
  uint32_t line;
};

/// The tokens of `source`, which they point into. The last is an End.
std::vector<Token> tokenize(std::string_view source);

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_PTX_LEXER_H
