// Writes and reads the little-endian values that model files and messages are made of. The reader
// trusts nothing: every length is checked against the bytes that remain before anything is
// allocated.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/errors.hpp"
#include "base/index.hpp"

namespace condex {

static_assert(std::endian::native == std::endian::little, "values are copied byte for byte");

template <class T>
concept Plain = (std::is_arithmetic_v<T> || std::is_enum_v<T>) && !std::is_same_v<T, bool>;

// Throws FormatError unless a model that is being read satisfies `holds`.
inline void expect_in_file(bool holds, std::string_view what) {
  if (!holds) fail<FormatError>("the model file is damaged: ", what);
}

class ByteWriter {
 public:
  template <Plain T>
  void value(T item) {
    bytes_.append(reinterpret_cast<const char*>(&item), sizeof item);
  }
  void flag(bool item) { value<std::uint8_t>(item ? 1 : 0); }
  void count(Index item) { value<std::uint64_t>(item); }

  // A count, then the values. Text is an array of UTF-8 bytes.
  template <std::ranges::contiguous_range Values>
    requires Plain<std::ranges::range_value_t<Values>>
  void array(const Values& items) {
    count(std::ssize(items));
    bytes_.append(reinterpret_cast<const char*>(std::data(items)),
                  std::size(items) * sizeof(*std::data(items)));
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  template <Plain T>
  T value() {
    T item;
    std::memcpy(&item, take(sizeof item), sizeof item);
    return item;
  }

  bool flag() { return choice<std::uint8_t>(1) != 0; }

  // An enumerator from 0 to `last`.
  template <Plain T>
  T choice(T last) {
    const T item = value<T>();
    expect_in_file(item <= last, "an unknown kind");
    return item;
  }

  // The count of the items that follow, each of at least `item_bytes`.
  Index count(std::size_t item_bytes = 1) {
    const auto items = value<std::uint64_t>();
    expect_in_file(items <= rest_.size() / item_bytes, "a count exceeds the file");
    return static_cast<Index>(items);
  }

  template <Plain T>
  std::vector<T> array() {
    std::vector<T> items(count(sizeof(T)));
    const std::size_t size = items.size() * sizeof(T);
    if (size > 0) std::memcpy(items.data(), take(size), size);
    return items;
  }

  std::vector<double> finite_array() {
    std::vector<double> items = array<double>();
    for (const double item : items) expect_in_file(std::isfinite(item), "a number is not finite");
    return items;
  }

  std::string text() {
    const auto size = static_cast<std::size_t>(count());
    return {take(size), size};
  }

  bool finished() const { return rest_.empty(); }

 private:
  const char* take(std::size_t size) {
    expect_in_file(size <= rest_.size(), "a field runs past its end");
    const char* start = rest_.data();
    rest_.remove_prefix(size);
    return start;
  }

  std::string_view rest_;
};

}  // namespace condex
