// The input is a table's one commit or, if it is Parquet, its one checkpoint.
#include "fuzzing.h"
#include "io/locate/discovery.h"
#include "runtime/work_folder.h"

namespace headrace {

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  static const WorkFolder kTable({"/dev/shm"});
  const bool is_checkpoint = std::string_view(reinterpret_cast<const char*>(data), size).starts_with("PAR1");
  const Path log = kTable.path() / "_delta_log";
  std::filesystem::remove_all(log);
  std::filesystem::create_directory(log);
  File::create(log / (std::string(20, '0') + (is_checkpoint ? ".checkpoint.parquet" : ".json")), 0600)
      .write(0, {data, size});
  Context context({.memory = kGiB});
  try {
    for (const Source& source : find_sources(context, {}, {kTable.path()})) {
      if (*source.path.lexically_normal().lexically_relative(kTable.path()).begin() == "..") std::abort();
    }
  } catch (const Error& error) {
    if (std::string_view(error.what()).find('\x1b') != std::string_view::npos) std::abort();
  }
  return 0;
}

}  // namespace headrace
