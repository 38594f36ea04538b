// A small slow program, for scripts/demo and docs/tutorial.md: it counts words, and logs its progress.
//
//   word_count [FIXES]    FIXES, from 0 to 3, is how many of its three mistakes to avoid.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

using Words = std::vector<std::string>;

Words make_words(size_t count, unsigned different) {
  std::minstd_rand random(different);
  Words words(count);
  for (std::string& word : words) word = "word-" + std::to_string(random() % different);
  return words;
}

bool is_listed(const Words& list, const std::string& word) {
  return std::find(list.begin(), list.end(), word) != list.end();
}

// Stands for a log server that takes a moment to answer.
void send_log() { usleep(300); }

size_t count_words(const Words& text, const Words& ignored, long fixes) {
  Words seen;
  std::unordered_map<std::string, int> counts;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string& word = text[i];
    if (fixes < 2 && i % 100 == 0) send_log();
    const Words copy = fixes < 3 ? ignored : Words();
    if (is_listed(fixes < 3 ? copy : ignored, word)) continue;
    if (fixes < 1 && !is_listed(seen, word)) seen.push_back(word);
    ++counts[word];
  }
  return counts.size();
}

int main(int argc, char** argv) {
  const long fixes = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 0;
  const Words text = make_words(200'000, 8'000);
  const Words ignored = make_words(100, 100'000);
  std::printf("%zu different words\n", count_words(text, ignored, fixes));
}
