// Adds two vectors on the best device. Usage: vector_add add_kernel.py, or with FROM_BUNDLE, vector_add add.tegula

#include <stdio.h>
#include <stdlib.h>
#include <tegula/tegula.h>

static void check(tegula_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", tegula_error_message(error));
  tegula_error_free(error);
  exit(1);
}

enum { N = 100000, BLOCK = 1024 };
static float x[N], y[N], sum[N];

int main(int argc, char** argv) {
  const char* path = argc > 1 ? argv[1] : "add_kernel.py";
  for (int i = 0; i < N; ++i) {
    x[i] = (float)i;
    y[i] = 0.5F;
  }

  tegula_module* module;
  tegula_kernel* add;
#ifdef FROM_BUNDLE
  check(tegula_bundle_load(path, &module));
#else
  check(tegula_source_load(path, &module));
#endif
  check(tegula_module_kernel(module, "add", &add));

  tegula_device* device;
  tegula_buffer* buffers[3];
  check(tegula_device_find(NULL, &device));
  for (int i = 0; i < 3; ++i) check(tegula_buffer_allocate(device, sizeof x, &buffers[i]));
  check(tegula_buffer_write(buffers[0], 0, x, sizeof x, NULL));
  check(tegula_buffer_write(buffers[1], 0, y, sizeof y, NULL));

  tegula_argument arguments[] = {
      tegula_buffer_argument(buffers[0], TEGULA_FLOAT32), tegula_buffer_argument(buffers[1], TEGULA_FLOAT32),
      tegula_buffer_argument(buffers[2], TEGULA_FLOAT32), tegula_integer(N),
      tegula_named("BLOCK", tegula_integer(BLOCK)),
  };
  tegula_launch launch = {.arguments = arguments, .argument_count = 5, .grid = {(N + BLOCK - 1) / BLOCK, 1, 1}};
  check(tegula_kernel_launch(add, &launch));
  check(tegula_buffer_read(buffers[2], 0, sum, sizeof sum, NULL));

  int wrong = 0;
  for (int i = 0; i < N; ++i) wrong += sum[i] != x[i] + y[i];
  printf("added %d numbers on %s, %d wrong\n", N, tegula_device_name(device), wrong);

  for (int i = 0; i < 3; ++i) tegula_buffer_free(buffers[i]);
  tegula_kernel_free(add);
  tegula_module_free(module);
  return wrong != 0;
}
