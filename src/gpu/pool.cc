#include "gpu/pool.h"

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kSlabBytes = 256 * kMiB;
/// CUDA and cuBLAS load each kernel when it is first used, outside the pool.
constexpr uint64_t kHeadroomBytes = 256 * kMiB;

constexpr size_t aligned(size_t bytes) {
  return (std::max<size_t>(bytes, 1) + kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace

void GiveBack::operator()(std::byte* memory) const noexcept { pool->take_back(memory, bytes); }

void drain(Device& device) noexcept {
  try {
    for (const Stream stream : {Stream::kCopy, Stream::kCompute}) device.finish(device.mark(stream));
  } catch (const Error&) {
    return;
  }
}

Pool::~Pool() {
  drain(device_);
  for (const auto& [start, bytes] : slabs_) device_.release(start);
}

DeviceBytes Pool::allocate(size_t bytes, Stream stream) {
  while (true) {
    if (DeviceBytes memory = carve(bytes, stream)) return memory;
    if (grow(aligned(bytes), UINT64_MAX)) continue;
    if (release_empty_slabs()) continue;
    if (evict_ && evict_()) continue;
    refuse(aligned(bytes));
  }
}

DeviceBytes Pool::try_allocate(size_t bytes, Stream stream) {
  DeviceBytes memory = carve(bytes, stream);
  if (!memory && !is_device_full_ && aligned(bytes) <= limit_ - usage_.reserved) {
    is_device_full_ = !grow(aligned(bytes), std::max(device_.free_bytes(), kHeadroomBytes) - kHeadroomBytes);
    memory = carve(bytes, stream);
  }
  if (const uint64_t free = usage_.reserved - usage_.used; !memory && free >= aligned(bytes))
    usage_.stranded = std::max(usage_.stranded, free);
  return memory;
}

DeviceBytes Pool::carve(size_t bytes, Stream stream) {
  bytes = aligned(bytes);
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    if (gap->second.bytes >= bytes && (best == gaps_.end() || gap->second.bytes < best->second.bytes)) best = gap;
  }
  if (best == gaps_.end()) return nullptr;
  const auto [start, gap] = *best;
  const Stream other = stream == Stream::kCopy ? Stream::kCompute : Stream::kCopy;
  if (const uint64_t number = gap.last_use.at(static_cast<size_t>(other)); number != 0)
    device_.wait(stream, {other, number});
  gaps_.erase(best);
  if (gap.bytes > bytes) gaps_[start + bytes] = {gap.bytes - bytes, gap.last_use};
  usage_.used += bytes;
  usage_.peak_used = std::max(usage_.peak_used, usage_.used);
  return {start, {this, bytes}};
}

bool Pool::grow(size_t bytes, uint64_t max_bytes) {
  const uint64_t room = std::min(limit_ - usage_.reserved, max_bytes) / kAlignment * kAlignment;
  if (bytes > room) return false;
  for (size_t size = std::clamp<uint64_t>(kSlabBytes, bytes, room);; size = std::max(bytes, aligned(size / 4))) {
    if (std::byte* start = device_.reserve(size)) {
      gaps_[start].bytes = size;
      slabs_[start] = size;
      usage_.reserved += size;
      return true;
    }
    if (size == bytes) return false;
  }
}

bool Pool::release_empty_slabs() {
  return std::erase_if(slabs_, [&](const auto& slab) {
           const auto& [start, bytes] = slab;
           if (!gaps_.contains(start) || gaps_[start].bytes != bytes) return false;
           drain(device_);
           device_.release(start);
           gaps_.erase(start);
           usage_.reserved -= bytes;
           return true;
         }) > 0;
}

void Pool::take_back(std::byte* memory, size_t bytes) noexcept {
  usage_.used -= bytes;
  Gap freed{bytes, {device_.mark(Stream::kCompute).number, device_.mark(Stream::kCopy).number}};
  if (const auto next = gaps_.find(memory + bytes); next != gaps_.end() && !slabs_.contains(next->first)) {
    freed.bytes += next->second.bytes;
    gaps_.erase(next);
  }
  if (const auto after = gaps_.lower_bound(memory); after != gaps_.begin() && !slabs_.contains(memory)) {
    const auto before = std::prev(after);
    if (before->first + before->second.bytes == memory) {
      freed.bytes += before->second.bytes;
      memory = before->first;
    }
  }
  gaps_[memory] = freed;
}

PoolUsage Pool::usage() const {
  PoolUsage usage = usage_;
  for (const auto& [start, gap] : gaps_) usage.largest_free = std::max<uint64_t>(usage.largest_free, gap.bytes);
  return usage;
}

void Pool::refuse(size_t bytes) const {
  const PoolUsage now = usage();
  const std::string state =
      formatted("{} is reserved, {} is in use, and the largest free piece has {}", format_bytes(now.reserved),
                format_bytes(now.used), format_bytes(now.largest_free));
  const uint64_t enough = ((now.reserved + bytes + expected_) / kMiB / 32 + 1) * 32;
  const std::string remedy = formatted("Pass [--gpu-memory {}MiB], or pass [--device cpu]."_msg, enough);
  if (bytes <= limit_ - now.reserved) {
    throw Error(
        ErrorKind::kResources, "gpu_taken",
        formatted("the GPU cannot give {} more, though [--gpu-memory] allows it: {}"_msg, format_bytes(bytes), state),
        formatted("The job needs about {} MiB. See what else uses the GPU with nvidia-smi, or pass [--device cpu]."_msg,
                  enough));
  }
  if (bytes <= limit_ - now.used) {
    throw Error(ErrorKind::kResources, "gpu_fragmented",
                formatted("GPU memory is fragmented, so {} cannot be had in one piece: {}", format_bytes(bytes), state),
                remedy);
  }
  throw Error(
      ErrorKind::kResources, "gpu_memory",
      formatted("{} of GPU memory is too little for {} more: {}", format_bytes(limit_), format_bytes(bytes), state),
      remedy);
}

}  // namespace headrace
