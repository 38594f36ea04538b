// A program with an interpreter inside. It runs a script, in a subinterpreter if IN_SUBINTERPRETER is set.
#include <Python.h>

__attribute__((noinline)) static int run_script(const char* path) {
  if (getenv("IN_SUBINTERPRETER") != NULL) Py_NewInterpreter();
  const int status = PyRun_SimpleFile(fopen(path, "r"), path);  // @run_script
  return status == 0 ? 0 : 1;
}

int main(int count, char** arguments) {
  Py_Initialize();
  return count > 1 ? run_script(arguments[1]) + 1 : 2;
}
