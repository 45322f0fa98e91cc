// Runs the chosen tests once on each kernel set, `scalar` first. It takes doctest's options.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

#include "sparselets/runtime.hpp"

int main(int count, char** arguments) {
  int status = 0;
  for (const std::string& name : sparselets::kernel_sets()) {
    std::cout << "kernel set " << name << std::endl;
    sparselets::use_kernel_set(name);
    doctest::Context context(count, arguments);
    context.setOption("no-intro", true);
    status |= context.run();
    if (context.shouldExit()) break;
  }
  return status;
}
