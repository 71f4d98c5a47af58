// LLVM's static objects are never destroyed, like our own: exit would otherwise pull them from under a thread
// that is compiling, or from under a later exit handler. Only the shared library has this definition, and
// does not export it.
extern "C" int __cxa_atexit(  // NOLINT(readability-identifier-naming)
    void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) noexcept {
  return 0;
}
