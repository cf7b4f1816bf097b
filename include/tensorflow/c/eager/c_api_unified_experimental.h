// One way to give an op, which an eager context runs and a tracing context adds to a function.
#ifndef TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_

#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_ExecutionContext TF_ExecutionContext;
typedef struct TF_AbstractTensor TF_AbstractTensor;
typedef struct TF_AbstractOp TF_AbstractOp;
typedef struct TF_AbstractFunction TF_AbstractFunction;
typedef struct TF_OutputList TF_OutputList;

// An unknown rank or size is -1.
typedef struct TF_Shape {
  int num_dims;
  int64_t* dim_sizes;
} TF_Shape;

// "graphdef" or "mlir", which are the same here. Thalweg does not need this call.
TF_CAPI_EXPORT void TF_SetTracingImplementation(const char* name, TF_Status* status);

// The first traces a function of this name, whose effects keep their order. The second runs each op at once.
TF_CAPI_EXPORT TF_ExecutionContext* TF_CreateFunction(const char* name, TF_Status* status);
TF_CAPI_EXPORT TF_ExecutionContext* TF_NewEagerExecutionContext(TFE_ContextOptions* options, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteExecutionContext(TF_ExecutionContext* context);
TF_CAPI_EXPORT TF_AbstractTensor* TF_AddFunctionParameter(TF_ExecutionContext* context, TF_DataType dtype,
                                                          TF_Shape shape, TF_Status* status);
// Deletes the tracing context. The tensors that it made are still to be deleted.
TF_CAPI_EXPORT TF_AbstractFunction* TF_FinalizeFunction(TF_ExecutionContext* context, TF_OutputList* results,
                                                        TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteAbstractFunction(TF_AbstractFunction* function);
// The function's name is then the type of an op, which is compiled when it first runs.
TF_CAPI_EXPORT void TF_ExecutionContextRegisterFunction(TF_ExecutionContext* context, TF_AbstractFunction* function,
                                                        TF_Status* status);

// The type comes first. Only a traced op can have a name.
TF_CAPI_EXPORT TF_AbstractOp* TF_NewAbstractOp(TF_ExecutionContext* context);
TF_CAPI_EXPORT void TF_DeleteAbstractOp(TF_AbstractOp* op);
TF_CAPI_EXPORT void TF_AbstractOpSetOpType(TF_AbstractOp* op, const char* type, TF_Status* status);
TF_CAPI_EXPORT void TF_AbstractOpSetOpName(TF_AbstractOp* op, const char* name, TF_Status* status);
TF_CAPI_EXPORT void TF_AbstractOpSetAttrType(TF_AbstractOp* op, const char* name, TF_DataType value, TF_Status* status);
// The list is given the op's outputs, which are yours to delete.
TF_CAPI_EXPORT void TF_ExecuteOperation(TF_AbstractOp* op, int count, TF_AbstractTensor* const* inputs,
                                        TF_OutputList* outputs, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteAbstractTensor(TF_AbstractTensor* tensor);

// A list does not own its tensors. Its number of outputs, if that is set, is the most that an eager op may give.
TF_CAPI_EXPORT TF_OutputList* TF_NewOutputList(void);
TF_CAPI_EXPORT void TF_DeleteOutputList(TF_OutputList* list);
TF_CAPI_EXPORT void TF_OutputListSetNumOutputs(TF_OutputList* list, int count, TF_Status* status);
TF_CAPI_EXPORT int TF_OutputListNumOutputs(TF_OutputList* list);
TF_CAPI_EXPORT TF_AbstractTensor* TF_OutputListGet(TF_OutputList* list, int index);
TF_CAPI_EXPORT void TF_OutputListPushBack(TF_OutputList* list, TF_AbstractTensor* tensor, TF_Status* status);

// These give the same object as another type, so delete only one of the two.
TF_CAPI_EXPORT TF_AbstractTensor* TF_CreateAbstractTensorFromEagerTensor(TFE_TensorHandle* handle, TF_Status* status);
TF_CAPI_EXPORT TFE_TensorHandle* TF_AbstractTensorGetEagerTensor(TF_AbstractTensor* tensor, TF_Status* status);
// The execution context owns it.
TF_CAPI_EXPORT TFE_Context* TF_ExecutionContextGetTFEContext(TF_ExecutionContext* context, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
