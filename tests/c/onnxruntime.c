// The real ONNX Runtime, made to claim one more execution provider. That provider prints its options and
// takes no operator, so the CPU is left with them all.
//
// REAL is the real library's path, and PROVIDER the name to claim. API_BYTES is the size of its table of
// functions, and each macro that is named after a function is that function's offset there.

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  const void *(*get_api)(unsigned version);
  const char *(*get_version)(void);
} Base;

static Base real;
static void *api[API_BYTES / sizeof(void *)];

// A null status is success.
static void *succeed(void) { return NULL; }

static void *available_providers(const char ***names, int *count) {
  static const char *both[] = {PROVIDER, "CPUExecutionProvider"};
  *names = both;
  *count = 2;
  return NULL;
}

static void *update_options(void *options, const char **keys, const char **values, size_t count) {
  for (size_t index = 0; index < count; index++) fprintf(stderr, "[%s=%s]", keys[index], values[index]);
  return NULL;
}

static void *append_by_name(void *session, const char *name, const char **keys, const char **values, size_t count) {
  fprintf(stderr, "[%s]", name);
  return update_options(NULL, keys, values, count);
}

static void *set_deterministic(void *session, _Bool value) {
  fprintf(stderr, "[deterministic=%d]", value);
  return NULL;
}

#define REPLACE(function, ours) api[(function) / sizeof(void *)] = (void *)(ours)

static const void *get_api(unsigned version) {
  memcpy(api, real.get_api(version), sizeof api);
  REPLACE(GetAvailableProviders, available_providers);
  REPLACE(ReleaseAvailableProviders, succeed);
  REPLACE(CreateCUDAProviderOptions, succeed);
  REPLACE(UpdateCUDAProviderOptions, update_options);
  REPLACE(ReleaseCUDAProviderOptions, succeed);
  REPLACE(SessionOptionsAppendExecutionProvider_CUDA_V2, succeed);
  REPLACE(CreateROCMProviderOptions, succeed);
  REPLACE(UpdateROCMProviderOptions, update_options);
  REPLACE(ReleaseROCMProviderOptions, succeed);
  REPLACE(SessionOptionsAppendExecutionProvider_ROCM, succeed);
  REPLACE(SessionOptionsAppendExecutionProvider, append_by_name);
  REPLACE(SetDeterministicCompute, set_deterministic);
  return api;
}

const Base *OrtGetApiBase(void) {
  static Base ours;
  const Base *(*theirs)(void) = dlsym(dlopen(REAL, RTLD_NOW), "OrtGetApiBase");
  real = *theirs();
  ours = (Base){get_api, real.get_version};
  return &ours;
}
