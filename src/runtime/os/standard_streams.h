#pragma once

namespace headrace {

/// A closed standard stream's number would go to the next file that is opened, and output would be written into that.
/// This opens each such stream so that writes to it fail.
void occupy_closed_streams();

/// Throws an Error if anything that was printed could not be written.
void flush_standard_output();
/// The same, at the end of the output. It also waits for NFS, which reports a full disk only when a file is closed.
void finish_standard_output();

}  // namespace headrace
