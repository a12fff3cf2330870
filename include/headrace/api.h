#pragma once

/// Marks what libheadrace.so exports.
#define HEADRACE_API __attribute__((visibility("default")))
