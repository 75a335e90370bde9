#include "io/format.hpp"

#include <array>
#include <cstdint>
#include <limits>

#include "io/body.hpp"

namespace condex {
namespace {

constexpr std::string_view kMagic =
    "\x89"
    "CONDEX\n";

struct Header {
  std::uint32_t version;
  std::uint32_t checksum;
  std::uint64_t body_size;
};

// The CRC-32 of zlib and PNG. Table k gives a byte's effect after k more bytes, so that eight
// lookups can overlap.
std::uint32_t crc32(std::string_view bytes) {
  constexpr std::size_t kStep = 8;
  static constexpr auto kTables = [] {
    std::array<std::array<std::uint32_t, 256>, kStep> tables{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& table : tables) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0xedb88320U);
        table[byte] = crc;
      }
    }
    return tables;
  }();
  std::uint32_t crc = ~0U;
  const auto take = [&](std::size_t count) {
    std::uint64_t rest = crc;
    crc = 0;
    for (std::size_t i = 0; i < count; ++i, rest >>= 8U) {
      crc ^= kTables[count - 1 - i][(rest ^ static_cast<std::uint8_t>(bytes[i])) & 0xffU];
    }
    crc ^= static_cast<std::uint32_t>(rest);
    bytes.remove_prefix(count);
  };
  while (bytes.size() >= kStep) take(kStep);
  take(bytes.size());
  return ~crc;
}

Header read_header(std::string_view bytes) {
  if (bytes.empty()) fail<FormatError>("the model file is empty");
  if (!bytes.starts_with(kMagic.substr(0, bytes.size()))) {
    fail<FormatError>("this is not a condex model file, or its first bytes are damaged");
  }
  if (bytes.size() < kHeaderBytes) fail<FormatError>("the model file is truncated in its header");
  ByteReader header(bytes.substr(kMagic.size()));
  const auto version = header.value<std::uint32_t>();
  const auto checksum = header.value<std::uint32_t>();
  const auto size = header.value<std::uint64_t>();
  if (version > kFormatVersion) {
    fail<FormatError>("the model file has format version ", version, ", newer than version ",
                      kFormatVersion, " that this release reads; upgrade condex");
  }
  expect_in_file(version > 0, "its format version is zero");
  expect_in_file(size < std::numeric_limits<Index>::max(), "its header gives an impossible size");
  return {version, checksum, size};
}

}  // namespace

std::string serialize(const Model& model) {
  ByteWriter body;
  write_stage(model, body);
  write_distribution(model, body);
  return with_header(body.bytes());
}

std::string with_header(std::string_view body, std::uint32_t version) {
  ByteWriter header;
  header.value(version);
  header.value(crc32(body));
  header.count(std::ssize(body));
  return std::string(kMagic).append(header.bytes()).append(body);
}

std::size_t announced_size(std::string_view header) {
  return kHeaderBytes + read_header(header).body_size;
}

Model deserialize(std::string_view bytes) {
  const auto [version, checksum, size] = read_header(bytes);
  const std::string_view body = bytes.substr(kHeaderBytes);
  if (body.size() < size) {
    fail<FormatError>("the model file is truncated: ", size - body.size(), " bytes are missing");
  }
  expect_in_file(body.size() == size, "it is longer than its header says");
  expect_in_file(crc32(body) == checksum, "its checksum does not match");
  ByteReader in(body);
  try {
    Model model = read_distribution(read_stage(in, version), in, version);
    expect_in_file(in.finished(), "bytes follow its last part");
    return model;
  } catch (const InputError& error) {
    fail<FormatError>("the model file is damaged: ", error.what());
  }
}

}  // namespace condex
