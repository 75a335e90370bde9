// The levels of a categorical column, or the classes of a classifier.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/index.hpp"

namespace condex {

// Integers and booleans are held as doubles. The type says how to hand them back.
enum class LabelType : std::uint8_t { real, integer, boolean, text, last = text };

// Distinct labels. A label's code is its position. Copies share their memory.
class Labels {
 public:
  Labels() = default;
  // Both drop repeats and sort their argument, text by its UTF-8 bytes. Numbers must not be NaN.
  explicit Labels(std::vector<double> numbers, LabelType type = LabelType::real);
  explicit Labels(std::vector<std::string> texts);
  // The levels of an ordered category, which keep their order. Throws InputError for a repeat.
  static Labels in_order(std::vector<double> numbers);
  static Labels in_order(std::vector<std::string> texts);

  LabelType type() const { return type_; }
  bool is_text() const { return type_ == LabelType::text; }
  Index size() const { return is_text() ? std::ssize(texts_) : std::ssize(numbers_); }
  std::span<const double> numbers() const { return numbers_; }
  std::span<const std::string> texts() const { return texts_; }

  // The label's code, or NaN if it is not one of these. A number given for text labels is taken as
  // the code itself, which is how arrays of numbers carry them.
  double code(double number) const;
  double code(std::string_view text) const;
  // The same, but failing that, the code of the only label that differs in case or spaces alone.
  double match(std::string_view text) const;

  bool operator==(const Labels& other) const {
    return type_ == other.type_ && std::ranges::equal(numbers_, other.numbers_) &&
           std::ranges::equal(texts_, other.texts_);
  }

  void write(ByteWriter& out) const;
  // The labels must be in increasing order, unless `any_order`.
  static Labels read(ByteReader& in, bool any_order = false);

 private:
  struct Entry {
    std::uint64_t key;
    Index position;
  };

  void keep(std::vector<double> numbers);
  void keep(std::vector<std::string> texts);
  // Returns whether the labels are distinct.
  bool build_index();
  std::span<const Entry> entries(std::uint64_t key) const;

  LabelType type_ = LabelType::real;
  std::shared_ptr<const void> storage_;  // Of the numbers or the texts.
  std::span<const double> numbers_;
  std::span<const std::string> texts_;
  // Sorted by key, which is a number's bits or the hash of folded text.
  std::shared_ptr<const std::vector<Entry>> index_;
};

}  // namespace condex
