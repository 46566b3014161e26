// What ThreadSanitizer cannot judge: the lab, and the reference counts of a library that was built
// without it. The same goes for all of gRPC's locks, so no test that uses gRPC runs under it.
extern "C" const char* __tsan_default_suppressions() {
  return "race:ibfab::lab::\n"
         "called_from_lib:libibfab-lab.so\n"
         "race:libabsl_status.so\n";
}
