#include "io/format.hpp"

#include <array>
#include <cstdint>
#include <limits>
#include <utility>

#include "model/distribution.hpp"
#include "model/forest.hpp"
#include "model/kernel_term.hpp"

namespace condex {
namespace {

constexpr std::string_view kMagic =
    "\x89"
    "CONDEX\n";
constexpr std::uint32_t kVersion = 1;
// Each term takes memory in proportion to the columns and outputs, so their number bounds what a
// small file costs.
constexpr Index kMostTerms = 64;

struct Header {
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

void write_head(const Head& head, ByteWriter& out) {
  out.value(head.task);
  out.value(head.link);
  out.flag(head.column_shaped);
  out.flag(head.needs_offset);
  if (head.task == Task::classification) head.classes.write(out);
}

Head read_head(ByteReader& in, Index outputs) {
  Head head;
  head.task = in.choice(Task::last);
  head.link = in.choice(Link::last);
  head.column_shaped = in.flag();
  head.needs_offset = in.flag();
  if (head.task == Task::classification) {
    head.classes = Labels::read(in);
    const Index classes = head.classes.size();
    expect_in_file(classes >= 2 && outputs == (classes == 2 ? 1 : classes),
                   "its classes do not match its outputs");
  }
  return head;
}

std::shared_ptr<const Term> read_term(ByteReader& in, const Schema& schema, Index outputs) {
  switch (in.choice(TermKind::last)) {
    case TermKind::kernel:
      return KernelTerm::read(in, schema, outputs);
    case TermKind::forest:
      return Forest::read(in, schema, outputs);
  }
  return nullptr;
}

void write_stage(const Model& model, ByteWriter& out) {
  if (std::ssize(model.terms()) > kMostTerms) fail("a file holds at most ", kMostTerms, " terms");
  model.schema().write(out);
  out.array(model.intercept());
  write_head(model.head(), out);
  out.count(std::ssize(model.terms()));
  for (const auto& term : model.terms()) {
    out.value(term->kind());
    term->write(out);
  }
}

Model read_stage(ByteReader& in) {
  Schema schema = Schema::read(in);
  std::vector<double> intercept = in.finite_array();
  const Index outputs = std::ssize(intercept);
  expect_in_file(outputs > 0, "it has no outputs");
  Head head = read_head(in, outputs);
  const Index count = in.count();
  expect_in_file(count <= kMostTerms, "it has too many terms");
  Model::Terms terms(count);
  for (auto& term : terms) term = read_term(in, schema, outputs);
  return {std::move(schema), std::move(head), std::move(intercept), std::move(terms)};
}

void write_distribution(const Distribution& distribution, ByteWriter& out) {
  const ResidualShape& shape = distribution.shape();
  write_stage(distribution.scale(), out);
  write_stage(distribution.cdf(), out);
  out.array(shape.knots);
  for (const double value : {shape.lower_tail, shape.upper_tail, shape.lowest, shape.highest}) {
    out.value(value);
  }
  out.array(distribution.calibration());
}

Model read_distribution(const Model& mean, ByteReader& in) {
  Model scale = read_stage(in);
  Model cdf = read_stage(in);
  ResidualShape shape{in.finite_array(), in.value<double>(), in.value<double>(), in.value<double>(),
                      in.value<double>()};
  try {
    return mean.with_distribution(std::make_shared<Distribution>(
        std::move(scale), std::move(cdf), std::move(shape), in.finite_array()));
  } catch (const InputError& error) {
    fail<FormatError>("the model file is damaged: ", error.what());
  }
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
  if (version > kVersion) {
    fail<FormatError>("the model file has format version ", version, ", newer than version ",
                      kVersion, " that this release reads; upgrade condex");
  }
  expect_in_file(version == kVersion, "its format version is zero");
  expect_in_file(size < std::numeric_limits<Index>::max(), "its header gives an impossible size");
  return {checksum, size};
}

// Checks the header, and returns what follows it.
std::string_view verified_body(std::string_view bytes) {
  const auto [checksum, size] = read_header(bytes);
  const std::string_view body = bytes.substr(kHeaderBytes);
  if (body.size() < size) {
    fail<FormatError>("the model file is truncated: ", size - body.size(), " bytes are missing");
  }
  expect_in_file(body.size() == size, "it is longer than its header says");
  expect_in_file(crc32(body) == checksum, "its checksum does not match");
  return body;
}

}  // namespace

std::string serialize(const Model& model) {
  ByteWriter body;
  write_stage(model, body);
  body.flag(model.distribution() != nullptr);
  if (model.distribution() != nullptr) write_distribution(*model.distribution(), body);
  return with_header(body.bytes());
}

std::string with_header(std::string_view body) {
  ByteWriter header;
  header.value(kVersion);
  header.value(crc32(body));
  header.count(std::ssize(body));
  return std::string(kMagic).append(header.bytes()).append(body);
}

std::size_t announced_size(std::string_view header) {
  return kHeaderBytes + read_header(header).body_size;
}

Model deserialize(std::string_view bytes) {
  ByteReader in(verified_body(bytes));
  Model model = read_stage(in);
  if (in.flag()) model = read_distribution(model, in);
  expect_in_file(in.finished(), "bytes follow its last part");
  return model;
}

}  // namespace condex
