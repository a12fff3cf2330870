#include "gpu/gpu.h"

#include "base/text.h"

namespace headrace {
namespace {

constexpr size_t kBounceBytes = 4 * kMiB;

}  // namespace

Gpu::Gpu(std::shared_ptr<Device> device, uint64_t limit, MemoryBudget& budget)
    : device_(std::move(device)),
      bounce_memory_(budget.reserve(kBounceBytes, "copying to the GPU")),
      bounce_(pin(kBounceBytes)),
      pool_(*device_, limit),
      tier_(pool_, budget) {}

void Gpu::run(size_t count, const Kernel& kernel) const {
  if (count > INT32_MAX) {
    throw Error(ErrorKind::kUsage, "too_large_for_gpu", "one step of this model has too many cells for a GPU",
                "Pass a smaller [--param batch] or bits, or pass [--device cpu]."_msg);
  }
  if (count > 0) device_->launch(static_cast<uint32_t>(count), kernel);
}

void Gpu::send(std::byte* to, const std::byte* from, size_t bytes) {
  device_->copy(Stream::kCopy, to, from, bytes);
  sent_bytes_ += bytes;
}

void Gpu::upload(void* to, std::span<const std::byte> from) {
  for (size_t done = 0; done < from.size(); done += kBounceBytes) {
    const size_t bytes = std::min(kBounceBytes, from.size() - done);
    std::memcpy(bounce_.get(), from.data() + done, bytes);
    device_->copy(Stream::kCompute, static_cast<std::byte*>(to) + done, bounce_.get(), bytes);
    device_->finish(device_->mark(Stream::kCompute));
  }
}

void Gpu::download(std::span<std::byte> to, const void* from) {
  for (size_t done = 0; done < to.size(); done += kBounceBytes) {
    const size_t bytes = std::min(kBounceBytes, to.size() - done);
    device_->copy(Stream::kCompute, bounce_.get(), static_cast<const std::byte*>(from) + done, bytes);
    device_->finish(device_->mark(Stream::kCompute));
    std::memcpy(to.data() + done, bounce_.get(), bytes);
  }
}

GpuReport Gpu::report() const {
  const PoolUsage usage = pool_.usage();
  return {device_->name(),    pool_.limit(),   usage.reserved, usage.used,
          usage.largest_free, usage.peak_used, sent_bytes_,    usage.stranded};
}

std::byte* DeviceState::lend(std::span<std::byte> host) {
  if (host.empty()) return nullptr;
  Mirror& mirror = device_state_[{host.data(), host.size()}];
  if (!mirror.memory) mirror.memory = gpu_.pool().allocate(host.size(), Stream::kCompute);
  if (!mirror.is_lent) gpu_.upload(mirror.memory.get(), host);
  mirror.is_lent = true;
  has_lent_ = true;
  return mirror.memory.get();
}

void DeviceState::copy_to_host() {
  has_lent_ = false;
  for (auto& [host, mirror] : device_state_) {
    if (!mirror.is_lent) continue;
    mirror.is_lent = false;
    gpu_.download({host.first, host.second}, mirror.memory.get());
  }
}

}  // namespace headrace
