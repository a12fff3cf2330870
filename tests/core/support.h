#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include "base/text.h"
#include "runtime/context.h"
#include "simd/vector_kernels.h"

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
    return {{.memory = memory, .threads = threads, .scratch_folders = {folder}, .machine_memory = machine_memory},
            vector_kernels()};
  }

  Path folder;
};

}  // namespace headrace
