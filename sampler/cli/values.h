#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sampler/model/clock.h"

// The values of flags, as people type them: spaces around them and letter case do not matter. Each function throws
// std::invalid_argument with the cause and an example.
namespace pausestack::cli {

/// "10ms", "1.5 s". A bare number is ambiguous, unless it is zero.
sampler::Duration parse_duration(const std::string& text, sampler::Duration least);
/// Decimal, even with a leading zero.
uint64_t parse_count(const std::string& text, uint64_t least);
/// "25%" or "25", as 0.25.
double parse_percentage(const std::string& text, double most_percent);
/// "256M", "1.5 GiB", in bytes. A bare number is ambiguous.
uint64_t parse_size(const std::string& text, uint64_t least);
/// The index of the word among `choices`.
size_t parse_choice(const std::string& text, const std::vector<std::string>& choices);
/// "OLD=NEW".
std::pair<std::string, std::string> parse_mapping(const std::string& text);

/// The parts of "12,13" or "12 13", as pgrep and pidof give them.
std::vector<std::string> split_list(std::string text);

}  // namespace pausestack::cli
