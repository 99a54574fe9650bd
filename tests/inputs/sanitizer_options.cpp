// The library's own C++ runtime allocates with malloc what the instrumented code deletes. And host code may build lists
// that hold themselves, which are never freed.
extern "C" const char* __asan_default_options() { return "alloc_dealloc_mismatch=0:detect_leaks=0"; }
