// Adding gradients to a graph, and running them.
#include "check.h"

// Each test has y = x * x * x.
static TF_Graph* graph;
static TF_Output x, y;

static void start(void) {
  TF_DeleteGraph(graph);
  graph = TF_NewGraph();
  x = placeholder(graph, "x", NULL, 0);
  y = finish(binary(graph, "Mul", "y", finish(unary(graph, "Square", "square", x)), x));
}

static int is_under(TF_Output tensor, const char* prefix) {
  return strncmp(TF_OperationName(tensor.oper), prefix, strlen(prefix)) == 0;
}

static void gradients_take_seeds_and_are_differentiated_again(void) {
  TF_Output slope, seeded, ten = constant(graph, "ten", float_scalar(10));
  OK(TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &slope));
  OK(TF_AddGradients(graph, &y, 1, &x, 1, &ten, status, &seeded));
  CHECK(is_under(slope, "gradients/") && is_under(seeded, "gradients_1/"));
  CHECK(run_once(graph, x, 3, slope) == 27 && run_once(graph, x, 3, seeded) == 270);
#ifndef TENSORFLOW_ITSELF  // Its C++ has no rule for the OnesLike that seeds the slope.
  TF_Output curvature;
  OK(TF_AddGradients(graph, &slope, 1, &x, 1, NULL, status, &curvature));
  CHECK(run_once(graph, x, 3, curvature) == 18);
#endif
}

static void a_prefix_must_be_free(void) {
  TF_Output slope;
  OK(TF_AddGradientsWithPrefix(graph, "slopes", &y, 1, &x, 1, NULL, status, &slope));
  CHECK(is_under(slope, "slopes/"));
  FAILS(TF_INVALID_ARGUMENT, TF_AddGradientsWithPrefix(graph, "slopes", &y, 1, &x, 1, NULL, status, &slope));
  FAILS(TF_INVALID_ARGUMENT, TF_AddGradientsWithPrefix(graph, "square", &y, 1, &x, 1, NULL, status, &slope));
}

static void the_gradient_is_exported_with_its_graph(void) {
  TF_Output slope;
  OK(TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &slope));
  TF_Buffer* definition = TF_NewBuffer();
  TF_Graph* copy = TF_NewGraph();
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  OK(TF_GraphToGraphDef(graph, definition, status));
  OK(TF_GraphImportGraphDef(copy, definition, options, status));
  TF_Output fetch = output(TF_GraphOperationByName(copy, TF_OperationName(slope.oper)), slope.index);
  CHECK(run_once(copy, output(TF_GraphOperationByName(copy, "x"), 0), 2, fetch) == 12);
  TF_DeleteImportGraphDefOptions(options), TF_DeleteGraph(copy), TF_DeleteBuffer(definition);
}

static void what_has_no_gradient_is_no_zero(void) {
  const int64_t length = 3;
  TF_Output slope, other = placeholder(graph, "other", &length, 1), unique = finish(unary(graph, "Unique", "unique", other));
  FAILS(TF_NOT_FOUND, TF_AddGradients(graph, &unique, 1, &other, 1, NULL, status, &slope));
#ifndef TENSORFLOW_ITSELF
  TF_Output stopped = finish(unary(graph, "StopGradient", "stopped", y));
  FAILS(TF_INVALID_ARGUMENT, TF_AddGradients(graph, &y, 1, &other, 1, NULL, status, &slope));
  OK(TF_AddGradients(graph, &stopped, 1, &x, 1, NULL, status, &slope));
  CHECK(slope.oper == NULL);
#endif
}

int main(void) {
  status = TF_NewStatus();
  start(), gradients_take_seeds_and_are_differentiated_again();
  start(), a_prefix_must_be_free();
  start(), the_gradient_is_exported_with_its_graph();
  start(), what_has_no_gradient_is_no_zero();
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
