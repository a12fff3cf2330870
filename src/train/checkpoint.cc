// A checkpoint is a prefix, a header, and the parts of a trainer's state. docs/formats.md has the details.
#include "train/checkpoint.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "base/text.h"
#include "migration/checkpoint.h"
#include "runtime/output_file.h"

namespace headrace {
namespace {

constexpr uint64_t kMagic = 0x0a54'504b'4352'4889ULL;  // "\x89HRCKPT\n"
constexpr uint64_t kVersion = 4;
/// The entry of a job's identity that makes `has_older_table_choices` true.
constexpr const char* kOlderChoices = "the release that started it";

/// The names of the parts of `CheckpointPlan::finished_work` start with this.
constexpr const char* kFinishedWork = "finished/";

struct Prefix {
  uint64_t magic = 0;
  uint64_t version = 0;
  uint64_t header_bytes = 0;
  uint64_t header_checksum = 0;
  void fields(auto& archive) { archive(magic, version, header_bytes, header_checksum); }
};

/// A checkpoint whose header has been read. All reading throws Corrupt or FileError.
class CheckpointFile {
 public:
  CheckpointFile(const Path& path, const std::string& learner) : file_(File::open(path)) {
    std::array<std::byte, sizeof(Prefix)> start{};
    file_.read_exactly(0, start);
    prefix_ = deserialise<Prefix>(start);
    expect_intact(prefix_.magic == kMagic && prefix_.header_bytes < kMiB, "it is not a checkpoint");
    expect_intact(prefix_.version <= kVersion, "a newer headrace wrote it");
    expect_intact(prefix_.version == kVersion || is_older(), "no release of headrace wrote it");
    Bytes bytes(prefix_.header_bytes);
    file_.read_exactly(sizeof(Prefix), bytes);
    expect_intact(hash64(bytes) == prefix_.header_checksum, "a checksum does not match");
    header_ = is_older() ? migration::checkpoint_header(bytes, learner) : deserialise<CheckpointHeader>(bytes);
  }

  [[nodiscard]] bool is_older() const { return prefix_.version == migration::kCheckpointVersion; }
  [[nodiscard]] const CheckpointHeader& header() const { return header_; }

  void restore(const TrainerState& state) const {
    for_each_part([&](const CheckpointHeader::Part& part, uint64_t offset) {
      state.restore_part(part.name, part.version, part.size - part.padding,
                         [&](std::span<std::byte> memory) { read_part(part, offset, memory); });
    });
  }

  [[nodiscard]] Parts finished_work() const {
    Parts parts;
    for_each_part([&](const CheckpointHeader::Part& part, uint64_t offset) {
      if (!part.name.starts_with(kFinishedWork)) return;
      Bytes bytes(part.size - part.padding);
      read_part(part, offset, bytes);
      parts.add_bytes(part.name.substr(std::string_view(kFinishedWork).size()), std::move(bytes), part.version);
    });
    return parts;
  }

 private:
  void for_each_part(const std::function<void(const CheckpointHeader::Part&, uint64_t offset)>& visit) const {
    expect_intact(!header_.parts.empty(), "it holds another learner's state");
    const uint64_t file_bytes = file_.stamp().size;
    uint64_t offset = sizeof(Prefix) + prefix_.header_bytes;
    for (const CheckpointHeader::Part& part : header_.parts) {
      expect_intact(part.size <= file_bytes - offset && part.padding <= part.size, "it is cut short");
      visit(part, offset);
      offset += part.size;
    }
  }

  void read_part(const CheckpointHeader::Part& part, uint64_t offset, std::span<std::byte> memory) const {
    Bytes padded(part.padding > 0 ? part.size : 0);
    const std::span<std::byte> whole = part.padding > 0 ? padded : memory;
    file_.read_exactly(offset, whole);
    expect_intact(hash64(whole) == part.checksum, "a checksum does not match");
    if (part.padding > 0) std::ranges::copy(whole.first(memory.size()), memory.begin());
  }

  File file_;
  Prefix prefix_;
  CheckpointHeader header_;
};

/// Throws if the jobs differ. An entry that only one job has is not compared, so that a later version may add entries.
void check_same_job(const JobIdentity& saved, const JobIdentity& job, const Path& path) {
  std::vector<std::string> changes;
  for (const auto& [name, digest] : job) {
    if (saved.contains(name) && saved.at(name) != digest) changes.push_back(mention_each_option(name));
  }
  if (changes.empty()) return;
  throw Error(ErrorKind::kUsage, "checkpoint_mismatch",
              formatted("cannot resume from {}, because this has changed since it was saved: {}",
                        printable(path.string()), join(changes, ", ")),
              "Run the same command on the same data, or leave out [--resume] to start again."_msg);
}

void write_checkpoint(const Context& context, const CheckpointPlan& plan, Cursor cursor, Parts parts) {
  if (plan.finished_work) parts.add_nested(kFinishedWork, plan.finished_work());
  CheckpointHeader header{plan.job, cursor};
  if (plan.older_job) header.job[kOlderChoices] = {};
  for (const auto& [name, part] : parts.all())
    header.parts.push_back({name, part.version, part.bytes.size(), hash64(part.bytes)});
  const Bytes encoded = serialise(header);
  OutputFile file(context, plan.path);
  file.append(serialise(Prefix{kMagic, kVersion, encoded.size(), hash64(encoded)}));
  file.append(encoded);
  for (const auto& [name, part] : parts.all()) file.append(part.bytes);
  file.commit();
}

/// Checks the plan's checkpoint, and hands it to `read`. Does nothing unless the plan is to resume, and there is one.
void read_checkpoint(Context& context, const CheckpointPlan& plan,
                     const std::function<void(const CheckpointFile&)>& read) {
  if (!plan.resume) return;
  const std::string name = printable(plan.path.string());
  if (!stamp_of(plan.path)) {
    context.warn("no_checkpoint",
                 formatted("there is no checkpoint at {}, so training starts from the beginning", name));
    return;
  }
  const auto unusable = [&](const std::string& reason) {
    return Error(ErrorKind::kData, "bad_checkpoint", formatted("cannot resume from {}: {}", name, reason),
                 "Leave out [--resume] to start again."_msg);
  };
  try {
    const CheckpointFile file(plan.path, plan.learner);
    check_same_job(file.header().job, file.is_older() ? plan.older_job.value_or(plan.job) : plan.job, plan.path);
    read(file);
  } catch (const Corrupt& error) {
    throw unusable(error.what());
  } catch (const FileError& error) {
    throw unusable(error.reason());
  }
}

}  // namespace

bool has_older_table_choices(const Path& path) {
  try {
    const CheckpointFile file(path, "");
    return file.is_older() || file.header().job.contains(kOlderChoices);
  } catch (const std::runtime_error&) {
    return false;  // Resuming says what is wrong with it.
  }
}

void remove_checkpoint(const Path& path) {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
  remove_if_abandoned(OutputFile::draft_path(path));
}

Cursor Checkpointer::resume(const TrainerState& state) {
  Cursor cursor;
  read_checkpoint(context_, plan_, [&](const CheckpointFile& file) {
    file.restore(state);
    cursor = file.header().cursor;
  });
  return cursor;
}

void Checkpointer::resume_finished_work(const std::function<void(const Parts&)>& take) {
  read_checkpoint(context_, plan_, [&](const CheckpointFile& file) {
    const Reservation memory = context_.budget().reserve(stamp_of(plan_.path).value().size, "the checkpoint");
    take(file.finished_work());
  });
}

void Checkpointer::save(Cursor cursor, const TrainerState& state) {
  if (plan_.path.empty()) return;
  try {
    context_.timed("checkpoint", [&] { write_checkpoint(context_, plan_, cursor, state.save()); });
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    context_.warn("checkpoint_failed", formatted("training goes on without saving a checkpoint to {}, which failed",
                                                 printable(plan_.path.string())));
  }
  since_saved_ = {};
}

}  // namespace headrace
