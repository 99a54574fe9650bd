#include "api/errors.h"

tegula_error* tegula_error_create(tegula_error_kind kind, const char* message) {
  return tegula::api::make_error(kind, message ? message : "");
}

tegula_error_kind tegula_error_get_kind(const tegula_error* error) { return error ? error->kind : 0; }
const char* tegula_error_message(const tegula_error* error) { return error ? error->message.c_str() : ""; }
void tegula_error_free(tegula_error* error) { tegula::api::free_error(error); }
