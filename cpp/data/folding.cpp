#include "data/folding.hpp"

#include <array>
#include <bit>

namespace condex {
namespace {

// Every `step`th code point from `first` to `last` is a capital, `shift` before its small letter.
struct Capitals {
  char32_t first, last, step;
  int shift;
};

constexpr std::array<Capitals, 23> kCapitals{{
    {0xC0, 0xD6, 1, 32},   {0xD8, 0xDE, 1, 32},    {0x100, 0x12E, 2, 1},    {0x132, 0x136, 2, 1},
    {0x139, 0x147, 2, 1},  {0x14A, 0x176, 2, 1},   {0x178, 0x178, 1, -121}, {0x179, 0x17D, 2, 1},
    {0x1A0, 0x1A0, 1, 1},  {0x1AF, 0x1AF, 1, 1},   {0x218, 0x21A, 2, 1},    {0x386, 0x386, 1, 38},
    {0x388, 0x38A, 1, 37}, {0x38C, 0x38C, 1, 64},  {0x38E, 0x38F, 1, 63},   {0x391, 0x3AB, 1, 32},
    {0x3C2, 0x3C2, 1, 1},  {0x400, 0x40F, 1, 80},  {0x410, 0x42F, 1, 32},   {0x460, 0x480, 2, 1},
    {0x48A, 0x4BE, 2, 1},  {0x1E00, 0x1E94, 2, 1}, {0x1EA0, 0x1EFE, 2, 1},
}};

char32_t lowered(char32_t point) {
  if (point < 0x80) return point >= 'A' && point <= 'Z' ? point + ('a' - 'A') : point;
  for (const auto& [first, last, step, shift] : kCapitals) {
    if (point >= first && point <= last && (point - first) % step == 0) return point + shift;
  }
  return point;
}

bool is_space(char32_t point) {
  if (point < 0x80) return point == ' ' || (point >= '\t' && point <= '\r');
  return point == 0xA0 || (point >= 0x2000 && point <= 0x200A) || point == 0x202F ||
         point == 0x3000 || point == 0xFEFF;
}

// The code points of the folded text, and then kEnd.
class Folded {
 public:
  static constexpr char32_t kEnd = ~char32_t{0};

  explicit Folded(std::string_view text) : rest_(text) { skip_spaces(); }

  char32_t next() {
    if (rest_.empty()) return kEnd;
    const char32_t point = take(rest_);
    if (!is_space(point)) return lowered(point);
    skip_spaces();
    return rest_.empty() ? kEnd : ' ';
  }

 private:
  // A byte that starts no whole sequence stands for itself, beyond all code points.
  static char32_t take(std::string_view& text) {
    constexpr char32_t kStrayByte = 0x200000;
    const auto lead = static_cast<unsigned char>(text.front());
    text.remove_prefix(1);
    if (lead < 0x80) return lead;
    const std::size_t following = std::countl_one(lead) - 1;
    if (following == 0 || following > 3 || following > text.size()) return kStrayByte + lead;
    char32_t point = lead & (0x3FU >> following);
    for (const char byte : text.substr(0, following)) {
      if ((byte & 0xC0) != 0x80) return kStrayByte + lead;
      point = (point << 6U) | (byte & 0x3F);
    }
    text.remove_prefix(following);
    return point;
  }

  void skip_spaces() {
    for (std::string_view ahead = rest_; !ahead.empty() && is_space(take(ahead));) rest_ = ahead;
  }

  std::string_view rest_;
};

}  // namespace

bool equal_when_folded(std::string_view a, std::string_view b) {
  Folded first(a);
  Folded second(b);
  while (true) {
    const char32_t point = first.next();
    if (point != second.next()) return false;
    if (point == Folded::kEnd) return true;
  }
}

// FNV-1a, over code points.
std::uint64_t folded_hash(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  Folded folded(text);
  for (char32_t point = folded.next(); point != Folded::kEnd; point = folded.next()) {
    hash = (hash ^ point) * 0x100000001B3;
  }
  return hash;
}

}  // namespace condex
