#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include "base/text.h"
#include "kernels/kernels.h"
#include "runtime/context.h"

namespace headrace {

/// Gives each test an empty folder.
class WithFolder : public testing::Test {
 protected:
  WithFolder() {
    std::string name = std::filesystem::temp_directory_path() / "headrace-test-XXXXXX";
    folder = mkdtemp(name.data());
  }
  ~WithFolder() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] Context context(unsigned threads = 2, uint64_t memory = kGiB,
                                uint64_t machine_memory = UINT64_MAX) const {
    return Context(
        {.memory = memory, .threads = threads, .scratch_folders = {folder}, .machine_memory = machine_memory});
  }

  Path folder;
};

}  // namespace headrace
