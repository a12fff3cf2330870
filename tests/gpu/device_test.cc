#include <chrono>
#include <csignal>

#include <fstream>
#include <set>
#include "base/random.h"
#include "conformance.h"

#include "gpu/session/self_check.h"
#include "host_device.h"
#include "support.h"

namespace headrace {
namespace {

DeviceMaker host_device(const HostDeviceOptions& options) {
  return [=] { return make_host_device(options); };
}

void run_check(const std::string& name, const HostDeviceOptions& options) {
  const std::vector<ConformanceCheck> checks = conformance_checks();
  std::ranges::find(checks, name, &ConformanceCheck::name)->run(host_device(options));
}

class Conformance : public testing::TestWithParam<ConformanceCheck> {};

TEST_P(Conformance, HoldsOnALateDevice) { GetParam().run(host_device({.computes_late = true, .copies_late = true})); }

INSTANTIATE_TEST_SUITE_P(Each, Conformance, testing::ValuesIn(conformance_checks()),
                         [](const auto& check) { return check.param.name; });

TEST(Streams, EitherMayRunAheadOfTheOther) {
  for (const bool computes_late : {false, true}) {
    for (const char* name : {"reuse", "streaming"}) run_check(name, {computes_late, !computes_late});
  }
}

// A kernel that reads too early may follow a wild pointer, so these run in a process of their own.
TEST(StreamsDeathTest, WithoutItsWaitsAStreamFailsTheSuite) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto failure_of = [](const char* name, Stream careless) {
    // A sanitizer's own report of such a fault can fault in turn, and then spins for ever.
    for (const int fault : {SIGSEGV, SIGBUS}) std::ignore = std::signal(fault, [](int) { std::_Exit(1); });
    try {
      run_check(name, {.computes_late = careless == Stream::kCopy,
                       .copies_late = careless == Stream::kCompute,
                       .ignores_waits_of = careless});
    } catch (const std::exception&) {
      std::_Exit(1);
    }
  };
  for (const char* name : {"reuse", "streaming"}) EXPECT_DEATH(failure_of(name, Stream::kCopy), "") << name;
  EXPECT_DEATH(failure_of("streaming", Stream::kCompute), "");
}

TEST(Kernels, TheOrderOfTheirThreadsChangesNoBit) {
  const MadeTable table = varied_table(3000);
  for (const std::string kind : {"linear", "mlp", "kmeans"}) {
    Trial forwards(table, {.learner = kind, .crosses = kind != "kmeans", .device = host_device({})});
    Trial backwards(table,
                    {.learner = kind, .crosses = kind != "kmeans", .device = host_device({.computes_late = true})});
    forwards.train();
    backwards.train();
    EXPECT_EQ(forwards.model->digest(), backwards.model->digest());
  }
}

TEST(SelfCheck, NoticesAWrongProduct) {
  EXPECT_EQ(error_of([] { run_check("self_check", {.miscalculates = true}); }), "gpu_self_check");
}

size_t kernels_in_the_source() {
  size_t count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(HEADRACE_SOURCE_DIR "/src")) {
    std::ifstream file(entry.path().filename() == "gpu_kernels.h" ? entry.path() : Path());
    for (std::string line; std::getline(file, line);) count += line.starts_with("HEADRACE_GPU_KERNEL(") ? 1 : 0;
  }
  return count;
}

TEST(SelfCheck, LaunchesEveryKernelAndNoticesIfOneDoesNothing) {
  std::set<std::string> launched;
  run_check("self_check", {.on_launch = [&](uint32_t, const Kernel& kernel) {
              launched.insert(kernel.target_type().name());
              return true;
            }});
  EXPECT_EQ(launched.size(), kernels_in_the_source());
  for (const std::string& broken : launched) {
    const auto others_run = [&](uint32_t, const Kernel& kernel) { return kernel.target_type().name() != broken; };
    EXPECT_EQ(error_of([&] { run_check("self_check", {.on_launch = others_run}); }), "gpu_self_check") << broken;
  }
}

TEST(Pool, GivesEmptySlabsBackToMakeOneLargeEnough) {
  const std::unique_ptr<Device> device = make_host_device({.bytes = 400 * kMiB});
  Pool pool(*device, 400 * kMiB);
  std::ignore = pool.allocate(1, Stream::kCompute);
  EXPECT_EQ(pool.usage().reserved, 256 * kMiB);
  EXPECT_TRUE(pool.allocate(300 * kMiB, Stream::kCompute));
  EXPECT_EQ(pool.usage().reserved, 300 * kMiB);
}

TEST(Pool, WhatIsOptionalLeavesTheDeviceSomeMemory) {
  const std::unique_ptr<Device> device = make_host_device({.bytes = 300 * kMiB});
  Pool pool(*device, kGiB);
  std::vector<DeviceBytes> blocks;
  while (DeviceBytes block = pool.try_allocate(4 * kMiB, Stream::kCopy)) blocks.push_back(std::move(block));
  EXPECT_EQ(blocks.size(), 11);
  EXPECT_TRUE(pool.allocate(200 * kMiB, Stream::kCompute));
}

TEST(LossScale, HalvesAtAnOverflowAndDoublesAfterARunWithoutOne) {
  LossScale scale;
  const float first = scale.factor;
  const auto steps = [&](uint32_t count, bool overflows) {
    for (; count > 0; --count) scale.update(overflows);
    return scale.factor / first;
  };
  EXPECT_EQ(steps(LossScale::kStepsToGrow - 1, false), 1);
  EXPECT_EQ(steps(2, true), 0.25);
  EXPECT_EQ(steps(LossScale::kStepsToGrow - 1, false), 0.25);
  EXPECT_EQ(steps(1, false), 0.5);
  EXPECT_GT(steps(1000, true), 0);
  EXPECT_TRUE(std::isfinite(steps(1000 * LossScale::kStepsToGrow, false)));
}

TEST(Precision, Fp16IsTheCompilersOwn) {
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += bits % 3 == 0 ? 4096 : 4093) {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(bits & (bits % 5 == 0 ? ~0xfffU : ~0U)));
    const auto wanted = static_cast<float>(static_cast<_Float16>(value));
    const float found = from_fp16(to_fp16(value));
    ASSERT_TRUE(found == wanted || (std::isnan(found) && std::isnan(wanted))) << value;
  }
}

TEST(CalendarSlots, AreThoseOfTheStandardLibrary) {
  namespace chrono = std::chrono;
  Random random(0);
  for (int i = 0; i < 100'000; ++i) {
    const double time = (2 * random.unit() - 1) * (i % 2 == 0 ? 9.9e11 : 5e9);
    const chrono::sys_seconds moment{chrono::seconds(static_cast<int64_t>(std::floor(time)))};
    const auto day = chrono::floor<chrono::days>(moment);
    ASSERT_EQ(calendar_slot(time, CellPart::kMonth), 1 + unsigned{chrono::year_month_day(day).month()}) << time;
    ASSERT_EQ(calendar_slot(time, CellPart::kWeekday), 1 + chrono::weekday(day).iso_encoding()) << time;
    ASSERT_EQ(calendar_slot(time, CellPart::kHour), 2 + chrono::floor<chrono::hours>(moment - day).count()) << time;
  }
}

}  // namespace
}  // namespace headrace
