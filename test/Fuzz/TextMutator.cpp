//===- TextMutator.cpp - Mutates source text a word at a time -------------===//
//
// Random bytes seldom get past a lexer. Changing a word everywhere at once even
// keeps a program's types in agreement.
//
//===----------------------------------------------------------------------===//

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);
// NOLINTEND(readability-identifier-naming)

using Words = std::vector<std::string>;

static constexpr const char *kNumbers[] = {"0",
                                           "1",
                                           "2",
                                           "3",
                                           "4",
                                           "7",
                                           "8",
                                           "16",
                                           "31",
                                           "32",
                                           "33",
                                           "48",
                                           "64",
                                           "127",
                                           "128",
                                           "129",
                                           "255",
                                           "256",
                                           "512",
                                           "1024",
                                           "65535",
                                           "65536",
                                           "?",
                                           "-1",
                                           "1073709056",
                                           "2147418112",
                                           "2147483647",
                                           "2147483648",
                                           "4294967295",
                                           "4294967296",
                                           "1099511627776",
                                           "4611686018427387904",
                                           "9223372036854775807",
                                           "-9223372036854775808"};

/// Splits text into numbers, names and single characters.
static Words split(std::string_view text) {
  Words words;
  for (size_t end = 0; end < text.size();) {
    size_t begin = end++;
    auto skip = [&](auto matches) {
      while (end < text.size() && matches(uint8_t(text[end])))
        ++end;
    };
    auto first = uint8_t(text[begin]);
    // The x of a shape stands alone.
    bool isTimes =
        first == 'x' && begin > 0 &&
        (std::isdigit(uint8_t(text[begin - 1])) || text[begin - 1] == '?');
    if (std::isdigit(first))
      skip([](int c) { return std::isdigit(c); });
    else if ((std::isalpha(first) || first == '%') && !isTimes)
      skip([](int c) { return std::isalnum(c) || c == '_'; });
    else if (first == ' ')
      skip([](int c) { return c == ' '; });
    words.emplace_back(text.substr(begin, end - begin));
  }
  return words;
}

namespace {
class Mutator {
public:
  Mutator(std::string_view text, unsigned seed)
      : words(split(text)), random(seed) {
    static std::unordered_set<std::string> seen;
    for (const std::string &word : words)
      if (isName(word) && seen.size() < 4096 && seen.insert(word).second)
        names.push_back(word);
  }

  std::string mutate() {
    do
      mutateOnce();
    while (!words.empty() && random() % 2);
    std::string text;
    for (const std::string &word : words)
      text += word;
    return text;
  }

private:
  static bool isName(const std::string &word) {
    return word.size() > 1 && std::isalpha(uint8_t(word[0]));
  }
  static bool isNumber(const std::string &word) {
    return word == "?" || std::isdigit(uint8_t(word[0]));
  }

  template <typename Range>
  auto pick(Range &range) {
    return std::begin(range) + random() % std::size(range);
  }

  /// Prefers what is not punctuation.
  Words::iterator pickWord() {
    auto word = pick(words);
    for (int tries = 0; tries < 3 && !std::isalnum(uint8_t(word->back()));
         ++tries)
      word = pick(words);
    return word;
  }

  std::string findSubstitute(const std::string &word) {
    if (isNumber(word))
      return *pick(kNumbers);
    if (isName(word) && random() % 2)
      return *pick(names.empty() ? words : names);
    auto other = pickWord();
    for (int tries = 0; tries < 30 && other->front() != word.front(); ++tries)
      other = pickWord();
    return *other;
  }

  /// A line, or a few words.
  std::pair<Words::iterator, Words::iterator> pickSpan(bool isLine) {
    auto begin = pick(words);
    if (!isLine)
      return {begin,
              begin + std::min<size_t>(1 + random() % 4, words.end() - begin)};
    while (begin != words.begin() && *begin != "\n")
      --begin;
    return {begin, std::find(begin + 1, words.end(), "\n")};
  }

  void mutateOnce() {
    auto word = pickWord();
    bool isLine = random() % 2;
    auto [begin, end] = pickSpan(isLine);
    switch (random() % 6) {
    case 0:
    case 1:
      return std::replace(words.begin(), words.end(), std::string(*word),
                          findSubstitute(*word));
    case 2:
      words.erase(begin, end);
      return;
    case 3: {
      Words copy(begin, end);
      words.insert(pickSpan(isLine).first, copy.begin(), copy.end());
      return;
    }
    default:
      *word = findSubstitute(*word);
    }
  }

  /// Of all inputs so far.
  static inline Words names;
  Words words;
  std::minstd_rand random;
};
} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  if (size == 0 || seed % 8 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  std::string text =
      Mutator({reinterpret_cast<char *>(data), size}, seed).mutate();
  return text.copy(reinterpret_cast<char *>(data), maxSize);
}
