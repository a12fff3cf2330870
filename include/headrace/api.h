#pragma once

/// Marks what libheadrace.so exports: the interface in these headers, and the few internal names that the program and
/// the Python module use.
#define HEADRACE_API __attribute__((visibility("default")))
