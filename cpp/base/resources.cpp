#include "base/resources.hpp"

#include <iomanip>

#include "base/errors.hpp"
#include "base/platform.hpp"

namespace condex {

void require_memory(double bytes, std::string_view job, std::string_view remedy) {
  constexpr double kNotWorthChecking = 64e6;
  if (bytes < kNotWorthChecking) return;
  const double limit = platform::usable_memory();
  if (bytes > limit) {
    fail<MemoryLimitError>(job, " needs ", std::fixed, std::setprecision(1), bytes / 1e9,
                           " GB, and this process may use ", limit / 1e9, " GB; ", remedy);
  }
}

}  // namespace condex
