/* What the stand-in libcuda.so.1 exports to tests, besides cuGetProcAddress_v2. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* After `skip` more good calls, the driver function of this name ("cuMemAlloc") fails once with
   `error`. An error that the real driver keeps, such as 700 or 719, also poisons the context. */
void stand_in_fail(const char* function, int skip, int error);

/* Why the latest kernel faulted or the latest call was refused; empty if none was. The text lasts
   until this thread asks again. */
const char* stand_in_last_fault(void);

/* Clears poison, the last fault and injected failures. Counts and live objects stay. */
void stand_in_reset(void);

/* The calls so far of the driver function of this name, or the live "allocations", "modules",
   "streams", "events" or "graphs". -1 for any other name. */
long stand_in_count(const char* what);

#ifdef __cplusplus
}
#endif
