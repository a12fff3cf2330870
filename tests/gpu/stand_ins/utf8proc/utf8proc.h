// Stands in for utf8proc where the GPU check is built without it. Both functions always fail, so text outside ASCII
// counts as invalid: it is not normalised, and messages show it as escapes. The check has no such text.
#pragma once

#include <cstddef>
#include <cstdint>

using utf8proc_uint8_t = uint8_t;
using utf8proc_int32_t = int32_t;
using utf8proc_ssize_t = ptrdiff_t;
enum utf8proc_option_t { UTF8PROC_STABLE, UTF8PROC_COMPAT, UTF8PROC_COMPOSE, UTF8PROC_IGNORE, UTF8PROC_CASEFOLD };

inline utf8proc_ssize_t utf8proc_iterate(const uint8_t* /*text*/, ptrdiff_t /*size*/, int32_t* /*code_point*/) {
  return -1;
}

inline utf8proc_ssize_t utf8proc_map(const uint8_t* /*text*/, ptrdiff_t /*size*/, uint8_t** /*out*/,
                                     utf8proc_option_t /*options*/) {
  return -1;
}
