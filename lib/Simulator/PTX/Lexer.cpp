//===- Lexer.cpp - Splits PTX into tokens ---------------------------------===//

#include "PTX/Lexer.h"

#include <algorithm>

namespace nvfp4::sim {

static bool isDigit(char c) { return c >= '0' && c <= '9'; }

static bool isWordCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         c == '_' || c == '$' || c == '%';
}

static size_t wordLength(std::string_view text, bool withDots) {
  size_t length = 1;
  while (length < text.size()) {
    if (isWordCharacter(text[length]) || (withDots && text[length] == '.'))
      ++length;
    else if (text.substr(length, 2) == "::")
      length += 2;
    else
      break;
  }
  return length;
}

/// Includes the signed exponent of a literal such as 1.5e-3.
static size_t numberLength(std::string_view text) {
  size_t length = wordLength(text, /*withDots=*/true);
  bool decimal = text.find_first_not_of("0123456789.") == length - 1;
  if (decimal && (text[length - 1] | 0x20) == 'e' && length < text.size() &&
      (text[length] == '-' || text[length] == '+'))
    return length + wordLength(text.substr(length), /*withDots=*/false);
  return length;
}

/// The length of `text` through the first `closer` at or after `from`.
static size_t lengthThrough(std::string_view text, std::string_view closer,
                            size_t from) {
  size_t position = text.find(closer, from);
  return position == text.npos ? text.size() : position + closer.size();
}

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  uint32_t line = 1;
  while (!source.empty()) {
    char first = source.front();
    size_t length = 1;
    auto emit = [&](Token::Kind kind, size_t size) {
      length = size;
      tokens.push_back({kind, source.substr(0, size), line});
    };
    if (source.starts_with("//") || first == '#')
      length = lengthThrough(source, "\n", 1);
    else if (source.starts_with("/*"))
      length = lengthThrough(source, "*/", 2);
    else if (first == '"')
      emit(Token::String, lengthThrough(source, "\"", 1));
    else if (isDigit(first))
      emit(Token::Number, numberLength(source));
    else if (isWordCharacter(first))
      emit(Token::Name, wordLength(source, /*withDots=*/true));
    else if (first == '.')
      emit(Token::Directive, wordLength(source, /*withDots=*/false));
    else if (source.starts_with("<<") || source.starts_with(">>"))
      emit(Token::Punctuation, 2);
    else if (static_cast<unsigned char>(first) > ' ')
      emit(Token::Punctuation, 1);
    line += std::ranges::count(source.substr(0, length), '\n');
    source.remove_prefix(length);
  }
  tokens.push_back({Token::End, "end of file", line});
  return tokens;
}

} // namespace nvfp4::sim
