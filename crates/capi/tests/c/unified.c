// The same code run op by op, and traced into a function.
#include "check.h"
#include "tensorflow/c/eager/c_api_unified_experimental.h"

static TF_ExecutionContext* eager;

// The only output, or NULL.
static TF_AbstractTensor* apply(TF_ExecutionContext* context, const char* type, TF_AbstractTensor* x,
                                TF_AbstractTensor* y) {
  TF_AbstractTensor* inputs[] = {x, y};
  TF_AbstractOp* op = TF_NewAbstractOp(context);
  TF_OutputList* outputs = TF_NewOutputList();
  OK(TF_AbstractOpSetOpType(op, type, status));
  if (context != eager) OK(TF_AbstractOpSetOpName(op, type, status));
  OK(TF_OutputListSetNumOutputs(outputs, 1, status));
  TF_ExecuteOperation(op, y ? 2 : 1, inputs, outputs, status);
  TF_AbstractTensor* result = TF_GetCode(status) == TF_OK ? TF_OutputListGet(outputs, 0) : NULL;
  TF_DeleteOutputList(outputs), TF_DeleteAbstractOp(op);
  return result;
}

// x * y + x
static TF_AbstractTensor* formula(TF_ExecutionContext* context, TF_AbstractTensor* x, TF_AbstractTensor* y) {
  TF_AbstractTensor *product = apply(context, "Mul", x, y), *sum = apply(context, "AddV2", product, x);
  TF_DeleteAbstractTensor(product);
  return sum;
}

static TF_AbstractTensor* number(float value) {
  return TF_CreateAbstractTensorFromEagerTensor(handle_of(float_scalar(value)), status);
}

static float take(TF_AbstractTensor* tensor) {
  CHECK(tensor);
  float value = take_float(TFE_TensorHandleResolve(TF_AbstractTensorGetEagerTensor(tensor, status), status));
  TF_DeleteAbstractTensor(tensor);
  return value;
}

static TF_AbstractTensor* parameter(TF_ExecutionContext* context) {
  TF_Shape any = {-1, NULL};
  TF_AbstractTensor* tensor;
  OK(tensor = TF_AddFunctionParameter(context, TF_FLOAT, any, status));
  return tensor;
}

static void a_traced_function_gives_what_its_ops_do(void) {
  TF_AbstractTensor *three = number(3), *four = number(4);
  CHECK(take(formula(eager, three, four)) == 15);

  TF_ExecutionContext* tracing;
  OK(tracing = TF_CreateFunction("formula", status));
  TF_AbstractTensor *x = parameter(tracing), *y = parameter(tracing), *z = formula(tracing, x, y);
  TF_OutputList* results = TF_NewOutputList();
  TF_AbstractFunction* function;
  OK(TF_OutputListPushBack(results, z, status));
  CHECK(TF_OutputListNumOutputs(results) == 1);
  OK(function = TF_FinalizeFunction(tracing, results, status));
  OK(TF_ExecutionContextRegisterFunction(eager, function, status));
  TF_DeleteAbstractTensor(x), TF_DeleteAbstractTensor(y), TF_DeleteAbstractTensor(z);
  TF_DeleteOutputList(results), TF_DeleteAbstractFunction(function);

  CHECK(TFE_ContextHasFunction(TF_ExecutionContextGetTFEContext(eager, status), "formula"));
  CHECK(take(apply(eager, "formula", three, four)) == 15 && take(apply(eager, "formula", four, three)) == 16);
  TF_DeleteAbstractTensor(three), TF_DeleteAbstractTensor(four);
}

static void the_two_modes_do_not_mix(void) {
  TF_ExecutionContext* tracing = TF_CreateFunction("mixed", status);
  TF_AbstractTensor *x = parameter(tracing), *two = number(2);
  TF_Shape any = {-1, NULL};
  FAILS(TF_INVALID_ARGUMENT, apply(tracing, "Neg", two, NULL));
  FAILS(TF_INVALID_ARGUMENT, TF_AbstractTensorGetEagerTensor(x, status));
  FAILS(TF_INVALID_ARGUMENT, TF_ExecutionContextGetTFEContext(tracing, status));
  FAILS(TF_INVALID_ARGUMENT, TF_AddFunctionParameter(eager, TF_FLOAT, any, status));
#ifndef TENSORFLOW_ITSELF
  FAILS(TF_INVALID_ARGUMENT, apply(eager, "Neg", x, NULL));
  FAILS(TF_INVALID_ARGUMENT, apply(tracing, "LogicalNot", x, NULL));
#endif

  TF_AbstractOp* op = TF_NewAbstractOp(tracing);
  FAILS(TF_FAILED_PRECONDITION, TF_AbstractOpSetOpName(op, "early", status));
  OK(TF_AbstractOpSetOpType(op, "Cast", status));
  OK(TF_AbstractOpSetOpName(op, "cast", status));
  OK(TF_AbstractOpSetAttrType(op, "DstT", TF_INT32, status));
  FAILS(TF_FAILED_PRECONDITION, TF_AbstractOpSetOpType(op, "Neg", status));
  FAILS(TF_FAILED_PRECONDITION, TF_AbstractOpSetOpName(op, "again", status));
  TF_OutputList* outputs = TF_NewOutputList();
  OK(TF_OutputListSetNumOutputs(outputs, 1, status));
  OK(TF_ExecuteOperation(op, 1, &x, outputs, status));
  TF_DeleteAbstractTensor(TF_OutputListGet(outputs, 0)), TF_DeleteOutputList(outputs), TF_DeleteAbstractOp(op);
  TF_DeleteAbstractTensor(x), TF_DeleteAbstractTensor(two), TF_DeleteExecutionContext(tracing);
}

int main(void) {
  status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  OK(eager = TF_NewEagerExecutionContext(options, status));
  TFE_DeleteContextOptions(options);
  OK(TF_SetTracingImplementation("graphdef", status));
  FAILS(TF_INVALID_ARGUMENT, TF_SetTracingImplementation("pencil", status));
  a_traced_function_gives_what_its_ops_do();
  the_two_modes_do_not_mix();
  TF_DeleteExecutionContext(eager);
  TF_DeleteStatus(status);
  return 0;
}
