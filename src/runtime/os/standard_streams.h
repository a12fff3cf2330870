// Guards against losing what is written to standard output.
#pragma once

namespace headrace {

/// Reopens each closed standard stream so that writes to it fail. Otherwise the next file to be opened would get the
/// stream's descriptor, and printed text would end up in that file.
void occupy_closed_streams();

/// Flushes standard output, and throws an Error if anything that was printed could not be written.
void flush_standard_output();
/// Like `flush_standard_output`, for the end of the output. It also closes a copy of the descriptor, because NFS
/// reports a full disk only when a file is closed.
void finish_standard_output();

}  // namespace headrace
