#include "loss/loss.h"
#include "base/parts.h"
#include "loss/log_loss.h"
#include "loss/regression_losses.h"

namespace headrace {

const std::vector<const Loss*>& losses() {
  static const std::vector<const Loss*> kAll = [] {
    std::vector<const Loss*> all = regression_losses();
    std::ranges::sort(all, {},
                      [](const Loss* loss) { return std::pair(loss->name() != Squared::kName, loss->name()); });
    all.insert(all.end(), {&logistic_loss(), &softmax_loss()});
    return all;
  }();
  return kAll;
}

const Loss* find_loss(std::string_view name) {
  const auto found = std::ranges::find(losses(), name, &Loss::name);
  return found != losses().end() ? *found : nullptr;
}

const Loss* default_loss(Task task) {
  const auto found = std::ranges::find(losses(), task, &Loss::task);
  return found != losses().end() ? *found : nullptr;
}

void LossHandle::fields(ArchiveWriter& archive) const { archive(std::string(loss_ != nullptr ? loss_->name() : "")); }

void LossHandle::fields(ArchiveReader& archive) {
  std::string name;
  archive(name);
  loss_ = find_loss(name);
  if (loss_ == nullptr && !name.empty()) throw NewerPart("a newer headrace wrote its loss");
}

}  // namespace headrace
