#include "data/labels.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace condex {
namespace {

template <class T>
std::vector<T> sorted_distinct(std::vector<T> values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

template <class T>
bool strictly_increasing(const std::vector<T>& values) {
  return std::ranges::adjacent_find(values, std::not_fn(std::less<>{})) == values.end();
}

bool suits(double number, LabelType type) {
  if (type == LabelType::real) return !std::isnan(number);
  if (type == LabelType::boolean) return number == 0 || number == 1;
  return std::isfinite(number) && number == std::floor(number);
}

template <class T, class Key>
double position(const std::vector<T>& sorted, const Key& key) {
  const auto found = std::ranges::lower_bound(sorted, key, std::less<>{});
  if (found == sorted.end() || *found != key) return kMissing;
  return static_cast<double>(found - sorted.begin());
}

}  // namespace

Labels::Labels(std::vector<double> numbers, LabelType type)
    : type_(type), numbers_(sorted_distinct(std::move(numbers))) {
  for (double& number : numbers_) number += 0.0;  // -0 and 0 are one label.
}

Labels::Labels(std::vector<std::string> texts)
    : type_(LabelType::text), texts_(sorted_distinct(std::move(texts))) {}

double Labels::code(double number) const {
  if (!is_text()) {
    // Labels are commonly consecutive integers, which need no search.
    const double guess = numbers_.empty() ? -1 : number - numbers_.front();
    if (guess >= 0 && guess < static_cast<double>(size())) {
      const auto at = static_cast<Index>(guess);
      if (numbers_[at] == number) return static_cast<double>(at);
    }
    return position(numbers_, number);
  }
  const bool is_code =
      number >= 0 && number < static_cast<double>(texts_.size()) && number == std::floor(number);
  return is_code ? number : kMissing;
}

double Labels::code(std::string_view text) const { return position(texts_, text); }

void Labels::write(ByteWriter& out) const {
  out.value(type_);
  if (!is_text()) return out.array(numbers_);
  out.count(size());
  for (const std::string& text : texts_) out.array(text);
}

Labels Labels::read(ByteReader& in) {
  Labels labels;
  labels.type_ = in.choice(LabelType::last);
  if (labels.is_text()) {
    labels.texts_.resize(in.count(sizeof(std::uint64_t)));
    for (std::string& text : labels.texts_) text = in.text();
  } else {
    labels.numbers_ = in.array<double>();
  }
  for (const double number : labels.numbers_) {
    expect_in_file(suits(number, labels.type_), "a label does not suit its type");
  }
  expect_in_file(strictly_increasing(labels.numbers_) && strictly_increasing(labels.texts_),
                 "labels are out of order");
  return labels;
}

}  // namespace condex
