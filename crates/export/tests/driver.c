/* Runs a library named `model` once: driver INPUT_FILE.. OUTPUT_FILE BYTES ..  Its exit status is the library's.
   Each buffer has exactly its size, so that a sanitizer sees any stray access. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static void require(int holds) {
  if (!holds) {
    perror("driver");
    exit(100);
  }
}

static void* read_file(const char* path) {
  FILE* file = fopen(path, "rb");
  require(file && fseek(file, 0, SEEK_END) == 0);
  size_t size = (size_t)ftell(file);
  void* bytes = malloc(size);
  rewind(file);
  require(fread(bytes, 1, size, file) == size && fclose(file) == 0);
  return bytes;
}

int main(int count, char** words) {
  static void *inputs[MODEL_INPUTS + 1], *outputs[MODEL_OUTPUTS + 1], *scratch;
  char** results = words + 1 + MODEL_INPUTS;
  require(count == 1 + MODEL_INPUTS + 2 * MODEL_OUTPUTS && posix_memalign(&scratch, 64, model_scratch_bytes()) == 0);
  /* NaNs, so that a result cannot depend on what was there unnoticed. */
  memset(scratch, 0xff, model_scratch_bytes());
  for (int at = 0; at < MODEL_INPUTS; at++) inputs[at] = read_file(words[1 + at]);
  for (int at = 0; at < MODEL_OUTPUTS; at++) outputs[at] = malloc((size_t)atol(results[2 * at + 1]));
  int status = model_run((const void* const*)inputs, outputs, scratch);
  for (int at = 0; at < MODEL_OUTPUTS && status == 0; at++) {
    size_t size = (size_t)atol(results[2 * at + 1]);
    FILE* file = fopen(results[2 * at], "wb");
    require(file && fwrite(outputs[at], 1, size, file) == size && fclose(file) == 0);
  }
  free(scratch);
  for (int at = 0; at < MODEL_INPUTS; at++) free(inputs[at]);
  for (int at = 0; at < MODEL_OUTPUTS; at++) free(outputs[at]);
  return status;
}
