// The workers that help one calling thread. Only Executor uses them.
//
// The caller offers a share of the work to each worker, does its own, and takes back the shares
// that nobody has begun. So it waits only for work in progress, where an OpenMP region would end in
// a barrier for every member, including those that the system has descheduled.
#pragma once

#include "base/function_ref.hpp"

namespace condex {

using Share = FunctionRef<void(int share, int thread)>;

// Runs shares 0, ..., shares - 1, which must not throw. Share i runs on thread i if that worker
// turns up in time, and otherwise on the caller, which is thread 0. Inside a share, the caller runs
// them all. Workers start on first use and end with the calling thread.
void run_shares(int shares, Share work);

}  // namespace condex
