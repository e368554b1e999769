//===- Reporter.cpp - Names places in a kernel, and prints warnings -------===//

#include "Hazards/Reporter.h"

namespace nvfp4::sim {

Reporter::Reporter(std::string_view source, bool hazardsWarn)
    : hazardsWarn(hazardsWarn) {
  for (size_t end; (end = source.find('\n')) != source.npos;
       source.remove_prefix(end + 1))
    lines.push_back(source.substr(0, end));
  lines.push_back(source);
}

std::string Reporter::describe(const Site &site) const {
  constexpr size_t maxLength = 160;
  std::string text;
  for (char c : lines[site.line - 1]) {
    if (static_cast<unsigned char>(c) > ' ')
      text += c;
    else if (!text.empty() && text.back() != ' ')
      text += ' ';
  }
  if (text.size() > maxLength)
    text = text.substr(0, maxLength) + "...";
  return concat("CTA ", site.cta, ", warp ", site.warp, ", line ", site.line,
                ": ", text);
}

void Reporter::warn(FaultKind kind, const char *message, const Site &site) {
  if (warned.insert(message).second)
    printWarning({kind, concat(message, "\n  at ", describe(site))});
}

} // namespace nvfp4::sim
