#include "base/cpus.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <set>
#include <vector>

namespace condex {
namespace {

constexpr int kNoLimit = std::numeric_limits<int>::max();

// The constants below are read at load time, so that no fork can copy a half-made one.
// NOLINTBEGIN(bugprone-throwing-static-initialization)
#ifdef _OPENMP

constexpr bool kHasOpenmp = true;

// OMP_PROC_BIND and OMP_PLACES make an OpenMP runtime bind the thread that loads it to one place.
// Wheels bring a runtime each, and only the first has seen the CPUs that the process was given.
template <class Function>
Function* in_first_runtime(Function* own, const char* name) {
  void* first = omp_get_proc_bind() == omp_proc_bind_false ? nullptr : platform::first_loaded(name);
  return first == nullptr ? own : reinterpret_cast<Function*>(first);
}

// The CPUs of all OpenMP's places, if it binds threads.
std::vector<int> openmp_places() {
  if (omp_get_proc_bind() == omp_proc_bind_false) return {};
  const int places = in_first_runtime(omp_get_num_places, "omp_get_num_places")();
  const auto count = in_first_runtime(omp_get_place_num_procs, "omp_get_place_num_procs");
  const auto list = in_first_runtime(omp_get_place_proc_ids, "omp_get_place_proc_ids");
  std::set<int> cpus;
  for (int place = 0; place < places; ++place) {
    std::vector<int> ids(count(place));
    list(place, ids.data());
    cpus.insert(ids.begin(), ids.end());
  }
  return {cpus.begin(), cpus.end()};
}

const auto max_threads = in_first_runtime(omp_get_max_threads, "omp_get_max_threads");
// A limit that nobody has set is the number of CPUs at load time, which must not cap an affinity
// that has grown since.
const int kUnsetLimit = std::getenv("OMP_NUM_THREADS") == nullptr
                            ? in_first_runtime(omp_get_num_procs, "omp_get_num_procs")()
                            : 0;

int thread_limit() {
  const int limit = max_threads();
  return limit == kUnsetLimit ? kNoLimit : limit;
}

#else

constexpr bool kHasOpenmp = false;

std::vector<int> openmp_places() { return {}; }

// The variable is a list, whose first number is for the outermost threads.
const long kRequested = [] {
  const char* text = std::getenv("OMP_NUM_THREADS");
  return text == nullptr ? 0 : std::strtol(text, nullptr, 10);
}();

int thread_limit() {
  return kRequested > 0 && kRequested < kNoLimit ? static_cast<int>(kRequested) : kNoLimit;
}

#endif

// Never destroyed, since the workers of a daemon thread may read it while the process exits.
const std::vector<int>& kPlaces = *new std::vector<int>(openmp_places());
const int kQuota = platform::cpu_quota();
// NOLINTEND(bugprone-throwing-static-initialization)

thread_local int own_limit = 0;

}  // namespace

bool has_openmp() { return kHasOpenmp; }

int usable_cpus() {
  const int cpus = kPlaces.empty() ? platform::allowed_cpus() : static_cast<int>(kPlaces.size());
  return std::min({cpus, kQuota, own_limit > 0 ? own_limit : thread_limit()});
}

void limit_threads(int limit) { own_limit = limit; }

void use_cpus_of(platform::ThreadId thread) {
  kPlaces.empty() ? platform::run_on_cpus_of(thread) : platform::run_on(kPlaces);
}

}  // namespace condex
