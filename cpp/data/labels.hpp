// The levels of a categorical column, or the classes of a classifier.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/index.hpp"

namespace condex {

// Integers and booleans are held as doubles. The type says how to hand them back.
enum class LabelType : std::uint8_t { real, integer, boolean, text, last = text };

// Distinct labels in increasing order, which for text is that of its UTF-8 bytes. A label's code is
// its position.
class Labels {
 public:
  Labels() = default;
  // Both sort their argument and drop repeats. Numbers must not be NaN.
  explicit Labels(std::vector<double> numbers, LabelType type = LabelType::real);
  explicit Labels(std::vector<std::string> texts);

  LabelType type() const { return type_; }
  bool is_text() const { return type_ == LabelType::text; }
  Index size() const { return is_text() ? std::ssize(texts_) : std::ssize(numbers_); }
  std::span<const double> numbers() const { return numbers_; }
  std::span<const std::string> texts() const { return texts_; }

  // The label's code, or NaN if it is not one of these. A number given for text labels is taken as
  // the code itself, which is how arrays of numbers carry them.
  double code(double number) const;
  double code(std::string_view text) const;

  bool operator==(const Labels&) const = default;

  void write(ByteWriter& out) const;
  static Labels read(ByteReader& in);

 private:
  LabelType type_ = LabelType::real;
  std::vector<double> numbers_;
  std::vector<std::string> texts_;
};

}  // namespace condex
