// A user of the header of a compiled training step, who must never have to change a line. See docs/testing.md.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "step.h"

int main(void) {
  static_assert(STEP_INPUTS == 3 && STEP_INPUT_X == 0 && STEP_INPUT_Y == 1 && STEP_INPUT_W == 2, "variables come last");
  static_assert(STEP_OUTPUTS == 2 && STEP_OUTPUT_LOSS == 0 && STEP_OUTPUT_W == 1, "there too");
  const size_t shape[STEP_RANK_OF_INPUT_X] = STEP_SHAPE_OF_INPUT_X;
  assert(shape[0] == 1 && shape[1] == 3 && STEP_BYTES_OF_INPUT_X == 12 && strcmp(STEP_KEY_OF_INPUT_X, "x") == 0);
  assert(step_initial_value(STEP_INPUT_X) == NULL);

  STEP_TYPE_OF_INPUT_X x[STEP_COUNT_OF_INPUT_X] = {1, 2, 0}, y = 4, w[3] = {0};
  STEP_TYPE_OF_OUTPUT_W loss, updated[STEP_COUNT_OF_OUTPUT_W];
  const void *inputs[STEP_INPUTS] = {x, &y, w};
  void *outputs[STEP_OUTPUTS] = {&loss, updated};
  char *scratch = aligned_alloc(64, step_scratch_bytes() + 64);
  assert(step_run(inputs, outputs, scratch + 1) == 9);
  assert(step_run(inputs, outputs, scratch) == 0 && loss == 8 && updated[0] == 0.5f && updated[1] == 1);
  free(scratch);
  return 0;
}
