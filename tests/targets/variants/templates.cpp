// Much inlined C++ from little source, for comparing symbolizers.
#include <algorithm>
#include <cstdio>
#include <map>
#include <vector>

namespace shop {
namespace {

struct Order {
  int price, count;
  [[nodiscard]] int total() const { return price * count; }
};

template <typename Key>
int tally(const std::vector<Order>& orders, Key key) {
  std::map<int, int> totals;
  for (const Order& order : orders) totals[key(order)] += order.total();
  return totals.empty() ? 0 : totals.rbegin()->second;
}

}  // namespace

int summarize(int count) {
  std::vector<Order> orders;
  for (int i = 0; i < count; ++i) orders.push_back({i * 7 % 13, i % 5});
  std::sort(orders.begin(), orders.end(), [](const Order& a, const Order& b) { return a.total() < b.total(); });
  return tally(orders, [](const Order& order) { return order.count; });
}

}  // namespace shop

int main(int count, char**) { return std::printf("%d\n", shop::summarize(count * 100)); }
