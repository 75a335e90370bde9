// Mutates model files and serves whatever still loads, through the C API.
//
//     fuzz_reader SEED ROUNDS MODEL_FILE...
//
// Most mutants get a correct header, so that they pass the checksum and reach the parser. A mutant
// must be refused as a format error, or else predict the same for one row as for a batch, and
// allocate nothing for a row.

#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "bindings/c/condex.h"
#include "io/format.hpp"

// NOLINTNEXTLINE: AddressSanitizer's name for it.
extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, size_t),
                                                         void (*)(const volatile void*));

namespace condex {
namespace {

using Limits = std::numeric_limits<double>;

constexpr std::array<std::uint64_t, 12> kIntegers{
    0, 1, 2, 3, 255, 256, 0x7fffffff, 0x80000000, 0xffffffff, 1ULL << 32U, 1ULL << 61U, ~0ULL};
constexpr std::array kReals{0.0,           -0.0,      -1.0,
                            2.5,           256.0,     1e10,
                            Limits::max(), -1e300,    Limits::denorm_min(),
                            kMissing,      -kMissing, Limits::infinity()};

Index allocations = 0;

void require(bool holds, std::string_view what) {
  if (!holds) fail<std::logic_error>(what, "; the latest error was: ", condex_error_message());
}

template <class Items>
const auto& pick(const Items& items, Random& random) {
  return items[random.below(std::ssize(items))];
}

void mutate(std::string& bytes, std::string_view donor, Random& random) {
  if (bytes.empty()) return;
  // The fields that describe the rest come first, so the start is favoured.
  const Index reach =
      random.below(2) == 0 ? std::ssize(bytes) : random.below(std::ssize(bytes)) + 1;
  const Index at = random.below(reach);
  const auto overwrite = [&](const auto& value, std::size_t size) {
    std::memcpy(&bytes[at], &value, std::min(size, bytes.size() - at));
  };
  const auto flipped = static_cast<std::uint8_t>(bytes[at]) ^ (1U << random.below(8));
  switch (random.below(8)) {
    case 0:
      return overwrite(flipped, 1);
    case 1:
      return overwrite(bytes[at] + random.below(5) - 2, 1);
    case 2:
    case 3:
      return overwrite(pick(kIntegers, random), std::size_t{1} << random.below(4));
    case 4:
      return overwrite(pick(kReals, random), sizeof(double));
    case 5:
      bytes.erase(at, random.below(2) == 0 ? 1 + random.below(32) : bytes.size());
      return;
    case 6:
      bytes.insert(at, donor.substr(random.below(std::ssize(donor)), 1 + random.below(32)));
      return;
    default:
      bytes.replace(at, bytes.size(), donor.substr(std::min<std::size_t>(at, donor.size())));
  }
}

std::uint32_t version_of(std::string_view file) {
  constexpr std::size_t kMagicBytes = 8;
  return ByteReader(file.substr(kMagicBytes)).value<std::uint32_t>();
}

std::string mutant(std::span<const std::string> files, Random& random) {
  const std::size_t kept = random.below(20) == 0 ? 0 : kHeaderBytes;
  const std::string& file = pick(files, random);
  std::string bytes = file.substr(kept);
  do {
    mutate(bytes, std::string_view(pick(files, random)).substr(kept), random);
  } while (random.below(3) == 0);
  return kept == 0 ? bytes : with_header(bytes, version_of(file));
}

// Plausible values, and if `awkward` a few others.
std::vector<double> make_rows(std::size_t count, std::size_t inputs, bool awkward, Random& random) {
  std::vector<double> rows(count * inputs);
  for (double& value : rows) {
    value = random.below(2) == 0 ? random.uniform() : static_cast<double>(random.below(8));
    if (awkward && random.below(8) == 0) value = pick(kReals, random);
  }
  return rows;
}

// Returns false if the model refuses the rows, as a polynomial kernel does when it overflows.
bool serve(const condex_model* model, bool awkward, Random& random) {
  condex_model_info info;
  require(condex_describe(model, &info) == CONDEX_OK, "a model cannot be described");
  auto output = static_cast<int>(random.below(3));
  std::size_t size = 0;
  if (condex_output_size(model, output, &size) != CONDEX_OK) output = CONDEX_PREDICTION;
  require(condex_output_size(model, output, &size) == CONDEX_OK, "a model has no prediction");
  // Small and large batches take different paths through a forest.
  const std::size_t count = random.below(8) == 0 ? 150 : 3;
  const std::vector<double> rows = make_rows(count, info.inputs, awkward, random);
  const std::vector<double> offsets(count * info.scores, 0.5);
  std::vector<double> batch(count * size);
  const condex_status outcome =
      condex_predict(model, rows.data(), count, info.inputs, offsets.data(), output, batch.data(),
                     batch.size(), 1);
  if (outcome == CONDEX_ERROR_INPUT) return false;
  require(outcome == CONDEX_OK, "a batch failed");
  std::vector<double> one(size);
  for (std::size_t i = 0; i < 3; ++i) {
    const Index before = allocations;
    const condex_status status = condex_predict_one(model, &rows[i * info.inputs], info.inputs,
                                                    offsets.data(), output, one.data(), size);
    // The first row of a very large model may grow the thread's spare blocks.
    require(i == 0 || allocations == before, "one row allocated memory");
    require(status == CONDEX_OK, "a row was refused");
    for (std::size_t c = 0; c < size; ++c) {
      const double expected = batch[i * size + c];
      require(one[c] == expected || (std::isnan(one[c]) && std::isnan(expected)),
              "one row differs from the batch");
    }
  }
  return true;
}

// Returns whether the bytes loaded and predicted.
bool load_and_serve(std::string_view bytes, bool awkward, Random& random) {
  // Exactly as large as the bytes, so that reading one too many is caught.
  const std::vector<char> exact(bytes.begin(), bytes.end());
  condex_model* loaded = nullptr;
  const condex_status status = condex_load_memory(exact.data(), exact.size(), &loaded);
  if (status == CONDEX_ERROR_FORMAT) return false;
  require(status == CONDEX_OK, "a load failed with another error than a format error");
  const std::unique_ptr<condex_model, decltype(&condex_free)> model(loaded, condex_free);
  return serve(model.get(), awkward, random);
}

void fuzz(std::uint64_t seed, Index rounds, std::span<char*> paths) {
  Random random(seed);
  std::vector<std::string> files;
  for (const char* path : paths) {
    std::ifstream file(path, std::ios::binary);
    files.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
    require(load_and_serve(files.back(), /*awkward=*/false, random), "an intact model was refused");
  }
  require(allocations > 0, "allocations are not being counted");
  Index served = 0;
  for (Index round = 0; round < rounds; ++round) {
    try {
      served += Index{load_and_serve(mutant(files, random), round % 4 != 0, random)};
    } catch (const std::logic_error& error) {
      fail<std::logic_error>("round ", round, " of seed ", seed, ": ", error.what());
    }
  }
  if (rounds == 0) return;
  std::cout << rounds << " mutants: " << served << " served, " << rounds - served << " refused\n";
  require(rounds < 100 || (served > 0 && served < rounds), "the mutants all met the same fate");
}

}  // namespace
}  // namespace condex

int main(int count, char** arguments) {
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void*, size_t) { ++condex::allocations; }, [](const volatile void*) {});
  try {
    if (count < 4) condex::fail("usage: fuzz_reader SEED ROUNDS MODEL_FILE...");
    condex::fuzz(std::stoull(arguments[1]), std::stol(arguments[2]),
                 {arguments + 3, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
