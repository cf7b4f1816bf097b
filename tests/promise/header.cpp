// The same user's C++, which the Python tests build, as Cargo's need no C++ compiler.
#include <cassert>

#include "step.hpp"

int main() {
  step_model model;
  model.input_x()[0] = 1, model.input_x()[1] = 2, *model.input_y() = 4;
  assert(model.run() == 0 && *model.output_loss() == 8 && model.input_w()[1] == 1);
  assert(model.run() == 0 && *model.output_loss() == 1.125f && model.output_w()[1] == 1.375f);
}
