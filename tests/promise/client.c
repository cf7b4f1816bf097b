// A user of the C API, who must never have to change a line. See docs/testing.md. Its argument is examples/spirals.
#include <assert.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

int main(int count, char** arguments) {
  assert(count == 2 && strncmp(TF_Version(), "2.", 2) == 0);
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  const char* tags[] = {"serve"};
  TF_Session* session = TF_LoadSessionFromSavedModel(options, NULL, arguments[1], tags, 1, graph, NULL, status);
  assert(TF_GetCode(status) == TF_OK);

  const float points[] = {0, 0.5f, 0, -0.5f};
  TF_Tensor *fed = TF_AllocateTensor(TF_FLOAT, (int64_t[]){2, 2}, 2, sizeof points), *arms = NULL;
  memcpy(TF_TensorData(fed), points, sizeof points);
  const TF_Output input = {TF_GraphOperationByName(graph, "serving_default_points"), 0};
  const TF_Output output = {TF_GraphOperationByName(graph, "StatefulPartitionedCall"), 0};
  assert(TF_OperationOutputType(output) == TF_INT64);
  TF_SessionRun(session, NULL, NULL, NULL, 0, &output, &arms, 1, NULL, 0, NULL, status);
  assert(TF_GetCode(status) == TF_INVALID_ARGUMENT && strstr(TF_Message(status), "serving_default_points"));
  TF_SessionRun(session, NULL, &input, &fed, 1, &output, &arms, 1, NULL, 0, NULL, status);
  assert(TF_GetCode(status) == TF_OK && TF_NumDims(arms) == 1 && TF_Dim(arms, 0) == 2);
  assert(memcmp(TF_TensorData(arms), (int64_t[]){0, 1}, 2 * sizeof(int64_t)) == 0);

  TFE_ContextOptions* context_options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(context_options, status);
  TFE_TensorHandle *x = TFE_NewTensorHandle(fed, status), *y = NULL;
  TFE_Op* square = TFE_NewOp(context, "Square", status);
  TFE_OpAddInput(square, x, status);
  TFE_Execute(square, &y, &(int){1}, status);
  TF_Tensor* squares = TFE_TensorHandleResolve(y, status);
  assert(TF_GetCode(status) == TF_OK && ((float*)TF_TensorData(squares))[3] == 0.25f);

  TF_DeleteTensor(squares), TF_DeleteTensor(arms), TF_DeleteTensor(fed);
  TFE_DeleteTensorHandle(y), TFE_DeleteTensorHandle(x), TFE_DeleteOp(square);
  TFE_DeleteContext(context), TFE_DeleteContextOptions(context_options);
  TF_CloseSession(session, status), TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options), TF_DeleteGraph(graph), TF_DeleteStatus(status);
  return 0;
}
