#include "headrace/engine.h"
#include "program.h"

int main(int argc, char** argv) {
  const int status = headrace::run_program(argc, argv);
  headrace::shut_down();
  return status;
}
