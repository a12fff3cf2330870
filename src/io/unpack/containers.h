#pragma once

#include "io/unpack/byte_stream.h"
#include "values/layout.h"

namespace headrace {

/// By the file's first bytes. Throws for a kind of file that is known, but not read.
[[nodiscard]] Container container_of(const SourceFile& file);

/// Throws if these are the first bytes of a kind of file that is known, but not read.
void refuse_unread_format(const Source& source, std::string_view head);

/// The path in a zip archive of its one data file. Throws if there is none, or more than one.
[[nodiscard]] std::string only_data_member(const SourceFile& file);

/// The contents of a file that has a container.
[[nodiscard]] std::unique_ptr<ByteStream> unpack(const SourceFile& file, const Dialect& dialect);

}  // namespace headrace
