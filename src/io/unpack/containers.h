// Detects how a file is compressed or archived, and opens its contents.
#pragma once

#include "io/layout.h"
#include "io/unpack/byte_stream.h"

namespace headrace {

/// Detects the container from the file's first bytes. Throws for a kind of file that is recognised but not supported.
[[nodiscard]] Container container_of(const SourceFile& file);

/// Throws if `head` is the start of a kind of file that is recognised but not supported.
void refuse_unread_format(const Source& source, std::string_view head);

/// Returns the path of the one data file in a zip archive. Throws if there is none, or more than one.
[[nodiscard]] std::string only_data_member(const SourceFile& file);

/// Opens the contents of a file that has a container.
[[nodiscard]] std::unique_ptr<ByteStream> unpack(const SourceFile& file, const Dialect& dialect);

}  // namespace headrace
