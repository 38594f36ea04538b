#include "sampler/model/command_text.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace pausestack::sampler {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMask = "***";
constexpr std::string_view kBetweenWords = " \t\n\0"sv;

bool is_in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || c == '_' || c == '.'; }

// Only the end counts: --password-file and --max-tokens are no secrets.
bool is_secret_name(std::string_view name) {
  constexpr std::array kEndings = {"password"sv, "passwd"sv, "passphrase"sv, "pass"sv,      "pwd"sv,
                                   "token"sv,    "secret"sv, "apikey"sv,     "secretkey"sv, "accesskey"sv};
  constexpr std::array kLookalikes = {"bypass"sv, "oldpwd"sv, "nopassword"sv, "askpass"sv};
  if (name == "PWD") return false;
  std::string letters;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  const auto ends_it = [&](std::string_view ending) { return letters.ends_with(ending); };
  return std::ranges::any_of(kEndings, ends_it) && std::ranges::none_of(kLookalikes, ends_it);
}

struct Secret {
  size_t start = 0, end = 0;
};

size_t end_at(std::string_view text, size_t start, std::string_view ends) {
  return std::min(text.find_first_of(ends, start), text.size());
}

// A value that has an argument to itself may hold anything. One inside a longer argument is read as a shell would.
Secret value_at(std::string_view text, size_t start, bool fills_argument) {
  if (text.substr(start).starts_with('"')) return {start + 1, end_at(text, start + 1, "\"\0"sv)};
  if (text.substr(start).starts_with('\'')) return {start + 1, end_at(text, start + 1, "'\0"sv)};
  return {start, end_at(text, start, fills_argument ? "\0"sv : kBetweenWords)};
}

// `start` is just after "://".
Secret url_password(std::string_view text, size_t start) {
  const std::string_view rest = text.substr(start, end_at(text, start, kBetweenWords) - start);
  const size_t colon = rest.find_first_of(":/");
  if (colon == std::string_view::npos || rest[colon] != ':' || rest.starts_with('[')) return {};
  const std::string_view after = rest.substr(colon + 1, end_at(rest, colon, "/?#,") - colon - 1);
  const bool is_port = after.find_first_not_of("0123456789") == std::string_view::npos;
  if (is_port) return {};
  const size_t first_at = rest.find('@', colon);
  if (first_at != std::string_view::npos)
    return {start + colon + 1, start + rest.rfind('@', end_at(rest, first_at, "/?#"))};
  // The kernel may have cut the command line inside the password.
  const bool is_cut = start + colon + 1 + after.size() == text.size() && rest.find('@') == std::string_view::npos;
  return is_cut ? Secret{start + colon + 1, text.size()} : Secret();
}

// The secret, if any, that the name from `start` to `end` announces.
Secret secret_after(std::string_view text, size_t start, size_t end) {
  const std::string_view name = text.substr(start, end - start);
  const std::string_view rest = text.substr(end);
  if (rest.starts_with("://")) return url_password(text, end + 3);
  if (name == "Bearer" && rest.starts_with(' ')) return {end + 1, end_at(text, end + 1, " \"'\0"sv)};
  if (rest.empty() || !is_secret_name(name)) return {};
  const char before = start > 0 ? text[start - 1] : ' ';
  if (rest[0] == '=' && (before == '?' || before == '&')) return {end + 1, end_at(text, end + 1, " &\0"sv)};
  if (rest[0] == '=') return value_at(text, end + 1, before == '\0');
  const bool takes_next_word =
      name.starts_with('-') && (rest[0] == ' ' || rest[0] == '\0') && !rest.substr(1).starts_with("--");
  return takes_next_word ? value_at(text, end + 1, rest[0] == '\0') : Secret();
}

std::string masked(std::string_view text) {
  std::string result;
  size_t copied = 0;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::find_if_not(text.begin() + start, text.end(), is_in_name) - text.begin();
    const Secret secret = secret_after(text, start, end);
    start = end + 1;
    if (secret.end <= secret.start) continue;
    result += text.substr(copied, secret.start - copied);
    result += kMask;
    copied = secret.end;
    start = secret.end;
  }
  result += text.substr(copied);
  return result;
}

}  // namespace

std::string command_text(std::string_view arguments, bool keeps_secrets) {
  std::string text = keeps_secrets ? std::string(arguments) : masked(arguments);
  std::ranges::replace(text, '\0', ' ');
  return text;
}

}  // namespace pausestack::sampler
