#include "base/cpus.hpp"

#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "base/resources.hpp"

namespace condex {
namespace {

// OMP_PROC_BIND and OMP_PLACES make an OpenMP runtime bind the thread that loads it to one place.
// Wheels bring a runtime each, and only the first has seen the CPUs that the process was given.
template <class Function>
Function* in_first_runtime(Function* own, const char* name) {
  if (omp_get_num_places() == 0) return own;
  for (const link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
    void* handle = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (void* found = dlsym(handle, name)) return reinterpret_cast<Function*>(found);
  }
  return own;
}

// The CPUs of all OpenMP's places, if it binds threads.
std::optional<cpu_set_t> openmp_places() {
  const int places = in_first_runtime(omp_get_num_places, "omp_get_num_places")();
  if (places == 0) return std::nullopt;
  const auto count = in_first_runtime(omp_get_place_num_procs, "omp_get_place_num_procs");
  const auto list = in_first_runtime(omp_get_place_proc_ids, "omp_get_place_proc_ids");
  cpu_set_t cpus{};
  for (int place = 0; place < places; ++place) {
    std::vector<int> ids(count(place));
    list(place, ids.data());
    for (const int id : ids) CPU_SET(id, &cpus);
  }
  return cpus;
}

// These are read at load time, so that no fork can copy a half-made one.
// NOLINTBEGIN(bugprone-throwing-static-initialization)
const int kQuota = cpu_quota();
const std::optional<cpu_set_t> kPlaces = openmp_places();
const auto thread_limit = in_first_runtime(omp_get_max_threads, "omp_get_max_threads");
// A limit that nobody has set is the number of CPUs at load time, which must not cap an affinity
// that has grown since.
const int kUnsetLimit = std::getenv("OMP_NUM_THREADS") == nullptr
                            ? in_first_runtime(omp_get_num_procs, "omp_get_num_procs")()
                            : 0;
// NOLINTEND(bugprone-throwing-static-initialization)

}  // namespace

int usable_cpus() {
  const int cpus = std::min(kPlaces ? CPU_COUNT(&*kPlaces) : omp_get_num_procs(), kQuota);
  const int limit = thread_limit();
  return limit == kUnsetLimit ? cpus : std::min(cpus, limit);
}

void use_cpus_of(pthread_t thread) {
  cpu_set_t cpus = kPlaces.value_or(cpu_set_t{});
  if (kPlaces || pthread_getaffinity_np(thread, sizeof cpus, &cpus) == 0) {
    sched_setaffinity(0, sizeof cpus, &cpus);
  }
}

}  // namespace condex
