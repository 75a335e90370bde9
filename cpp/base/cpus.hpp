// Which CPUs condex may use. OpenMP starts none of its threads, but holds the settings by which
// users limit every numerical library at once. A build without it reads OMP_NUM_THREADS alone.
#pragma once

#include "base/platform.hpp"

namespace condex {

bool has_openmp();

// The number of CPUs that the calling thread may spread its work over now, under its affinity or
// OpenMP's places, the cgroups' quota, OMP_NUM_THREADS and threadpoolctl.
int usable_cpus();

// Replaces OpenMP's limit for the calling thread, or with 0 restores it.
void limit_threads(int limit);

// Lets the calling thread run on the CPUs that `thread` may spread its work over.
void use_cpus_of(platform::ThreadId thread);

}  // namespace condex
