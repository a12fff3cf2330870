#include "serve/net/credentials.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace::net {
namespace {

std::string read_token_file(const std::string& path) {
  std::string text(kMiB, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.is_open() || file.read(text.data(), std::ssize(text)).bad()) {
    throw Error(ErrorKind::kUsage, "missing_file",
                formatted("[--token-file]: cannot read {}: {}"_msg, printable(path), std::strerror(errno)),
                "Check the path.");
  }
  return text.substr(0, file.gcount());
}

}  // namespace

std::string bearer_token(const std::string& file) {
  const char* variable = std::getenv("HEADRACE_TOKEN");
  if (file.empty() && variable == nullptr) return "";
  std::string token = file.empty() ? variable : read_token_file(file);
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  const bool is_visible_ascii = std::ranges::all_of(token, [](char c) { return c > ' ' && c < '\x7f'; });
  if (!token.empty() && token.size() <= kKiB && is_visible_ascii) return token;
  throw Error(ErrorKind::kUsage, "bad_token", (file.empty() ? "$HEADRACE_TOKEN" : printable(file)) + " holds no token",
              "A token is one word of ASCII, such as `openssl rand -hex 32` gives.");
}

}  // namespace headrace::net
