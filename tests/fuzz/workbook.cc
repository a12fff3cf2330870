// The input is a workbook's XML files, with form feeds between them. It is zipped here, so that checksums hold.
#include <archive.h>
#include <archive_entry.h>

#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  constexpr std::array kMembers{"xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml", "xl/strings.xml",
                                "xl/sheet.xml"};
  const std::vector<std::string> parts = headrace::split({reinterpret_cast<const char*>(data), size}, '\f');
  if (parts.size() != kMembers.size()) return -1;
  headrace::Bytes zip(size + 4096);
  size_t used = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_zip(writer);
  archive_write_zip_set_compression_store(writer);
  archive_write_set_bytes_per_block(writer, 0);
  archive_write_open_memory(writer, zip.data(), zip.size(), &used);
  for (size_t m = 0; m < parts.size(); ++m) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, kMembers.at(m));
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(parts[m]));
    archive_write_header(writer, entry);
    archive_write_data(writer, parts[m].data(), parts[m].size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  headrace::read_as_file(std::span(zip).first(used), {.sheet = size % 4 == 0 ? "S" : ""});
  return 0;
}
