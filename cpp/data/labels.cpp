#include "data/labels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "data/folding.hpp"

namespace condex {
namespace {

template <class T>
std::vector<T> sorted_distinct(std::vector<T> values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

template <class T>
bool strictly_increasing(std::span<const T> values) {
  return std::ranges::adjacent_find(values, std::not_fn(std::less<>{})) == values.end();
}

bool suits(double number, LabelType type) {
  if (type == LabelType::real) return !std::isnan(number);
  if (type == LabelType::boolean) return number == 0 || number == 1;
  return std::isfinite(number) && number == std::floor(number);
}

// -0 and 0 are one label.
std::uint64_t key_of(double number) { return std::bit_cast<std::uint64_t>(number + 0.0); }

}  // namespace

Labels::Labels(std::vector<double> numbers, LabelType type)
    : Labels(in_order(sorted_distinct(std::move(numbers)))) {
  type_ = type;
}

Labels::Labels(std::vector<std::string> texts)
    : Labels(in_order(sorted_distinct(std::move(texts)))) {}

Labels Labels::in_order(std::vector<double> numbers) {
  Labels labels;
  for (double& number : numbers) number += 0.0;
  labels.keep(std::move(numbers));
  if (!labels.build_index()) fail("an ordered category has a level twice");
  return labels;
}

Labels Labels::in_order(std::vector<std::string> texts) {
  Labels labels;
  labels.type_ = LabelType::text;
  labels.keep(std::move(texts));
  if (!labels.build_index()) fail("an ordered category has a level twice");
  return labels;
}

void Labels::keep(std::vector<double> numbers) {
  auto shared = std::make_shared<const std::vector<double>>(std::move(numbers));
  numbers_ = *shared;
  storage_ = std::move(shared);
}

void Labels::keep(std::vector<std::string> texts) {
  auto shared = std::make_shared<const std::vector<std::string>>(std::move(texts));
  texts_ = *shared;
  storage_ = std::move(shared);
}

bool Labels::build_index() {
  std::vector<Entry> index(size());
  for (Index i = 0; i < size(); ++i) {
    index[i] = {is_text() ? folded_hash(texts_[i]) : key_of(numbers_[i]), i};
  }
  // Among equal keys the order is the text's, which puts repeats side by side.
  const auto before = [&](const Entry& a, const Entry& b) {
    if (a.key != b.key) return a.key < b.key;
    return is_text() && texts_[a.position] < texts_[b.position];
  };
  std::ranges::sort(index, before);
  const bool distinct = std::ranges::adjacent_find(index, std::not_fn(before)) == index.end();
  index_ = std::make_shared<const std::vector<Entry>>(std::move(index));
  return distinct;
}

std::span<const Labels::Entry> Labels::entries(std::uint64_t key) const {
  if (!index_) return {};
  const auto first = std::ranges::lower_bound(*index_, key, {}, &Entry::key);
  return {first, std::find_if(first, index_->end(), [&](const Entry& e) { return e.key != key; })};
}

double Labels::code(double number) const {
  if (!is_text()) {
    // Labels are commonly consecutive integers, which need no search.
    const double guess = numbers_.empty() ? -1 : number - numbers_.front();
    if (guess >= 0 && guess < static_cast<double>(size())) {
      const auto at = static_cast<Index>(guess);
      if (numbers_[at] == number) return static_cast<double>(at);
    }
    const auto found = entries(key_of(number));
    return found.empty() ? kMissing : static_cast<double>(found.front().position);
  }
  const bool is_code =
      number >= 0 && number < static_cast<double>(texts_.size()) && number == std::floor(number);
  return is_code ? number : kMissing;
}

double Labels::code(std::string_view text) const {
  const double found = match(text);
  return !std::isnan(found) && texts_[static_cast<Index>(found)] == text ? found : kMissing;
}

double Labels::match(std::string_view text) const {
  if (!is_text()) return kMissing;
  Index alike = 0;
  double found = kMissing;
  for (const Entry& entry : entries(folded_hash(text))) {
    const std::string& label = texts_[entry.position];
    if (label == text) return static_cast<double>(entry.position);
    if (!equal_when_folded(label, text)) continue;
    ++alike;
    found = static_cast<double>(entry.position);
  }
  return alike == 1 ? found : kMissing;
}

void Labels::write(ByteWriter& out) const {
  out.value(type_);
  if (!is_text()) return out.array(numbers_);
  out.count(size());
  for (const std::string& text : texts_) out.array(text);
}

Labels Labels::read(ByteReader& in, bool any_order) {
  Labels labels;
  labels.type_ = in.choice(LabelType::last);
  if (labels.is_text()) {
    std::vector<std::string> texts(in.count(sizeof(std::uint64_t)));
    for (std::string& text : texts) text = in.text();
    labels.keep(std::move(texts));
  } else {
    labels.keep(in.array<double>());
  }
  for (const double number : labels.numbers_) {
    expect_in_file(suits(number, labels.type_), "a label does not suit its type");
  }
  expect_in_file(
      any_order || (strictly_increasing(labels.numbers_) && strictly_increasing(labels.texts_)),
      "labels are out of order");
  expect_in_file(labels.build_index(), "a label is repeated");
  return labels;
}

}  // namespace condex
