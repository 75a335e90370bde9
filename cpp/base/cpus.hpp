// Which CPUs condex may use. OpenMP starts none of its threads, but holds the settings by which
// users limit every numerical library at once.
#pragma once

#include <pthread.h>

namespace condex {

// The number of CPUs that the calling thread may spread its work over now, under its affinity or
// OpenMP's places, the cgroups' quota, OMP_NUM_THREADS and threadpoolctl.
int usable_cpus();

// Lets the calling thread run on the CPUs that `thread` may spread its work over.
void use_cpus_of(pthread_t thread);

}  // namespace condex
