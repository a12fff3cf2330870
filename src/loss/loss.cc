#include "loss/loss.h"
#include "base/parts.h"
#include "base/text.h"
#include "loss/log_loss.h"
#include "loss/quantile_loss.h"
#include "loss/ranking_loss.h"
#include "loss/regression_losses.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

struct LossKind {
  const char* name;
  Task task;
  LossHandle (*make)();                                   ///< It makes the loss with its default parameters.
  LossHandle (*make_with)(const std::string&) = nullptr;  ///< It takes the text after a colon.
};

/// The first of each task is that task's default.
constexpr std::array kLossKinds{
    LossKind{"squared", Task::kRegression, squared_loss},
    LossKind{"absolute", Task::kRegression, absolute_loss},
    LossKind{"huber", Task::kRegression, huber_loss},
    LossKind{"poisson", Task::kRegression, poisson_loss},
    LossKind{"gamma", Task::kRegression, gamma_loss},
    LossKind{"tweedie", Task::kRegression, usual_tweedie_loss, tweedie_loss},
    LossKind{"quantile", Task::kRegression, [] { return quantile_loss("0.1,0.5,0.9"); }, quantile_loss},
    LossKind{"logistic", Task::kBinary, logistic_loss},
    LossKind{"softmax", Task::kMulticlass, softmax_loss},
    LossKind{"lambdarank", Task::kRanking, ranking_loss},
};

}  // namespace

bool Loss::is_same_as(const Loss& other) const {
  const auto kind = [](const Loss& loss) { return split(loss.name(), ':')[0]; };
  return kind(*this) == kind(other) && quantiles() == other.quantiles() && variance_power() == other.variance_power();
}

std::vector<std::string> regression_loss_names() {
  std::vector<std::string> names;
  for (const LossKind& kind : kLossKinds) {
    if (kind.task == Task::kRegression) names.emplace_back(kind.name);
  }
  return names;
}

LossHandle find_loss(const std::string& name) {
  const size_t colon = name.find(':');
  const std::string wanted = lower(trim(name.substr(0, colon)));
  const auto* kind = std::ranges::find(kLossKinds, wanted, &LossKind::name);
  if (kind == kLossKinds.end()) return {};
  if (colon == std::string::npos) return kind->make();
  if (kind->make_with == nullptr)
    throw bad_option(formatted("[--loss]: {} has no parameter"_msg, wanted),
                     formatted("Pass [--loss {}]."_msg, wanted));
  return kind->make_with(name.substr(colon + 1));
}

LossHandle default_loss(Task task) {
  const auto* kind = std::ranges::find(kLossKinds, task, &LossKind::task);
  return kind != kLossKinds.end() ? kind->make() : LossHandle();
}

void LossHandle::fields(ArchiveWriter& archive) const { archive(loss_ != nullptr ? loss_->name() : std::string()); }

void LossHandle::fields(ArchiveReader& archive) {
  std::string name;
  archive(name);
  try {
    *this = find_loss(name);
  } catch (const Error&) {
    *this = {};
  }
  if (loss_ == nullptr && !name.empty()) throw NewerPart("a newer headrace wrote its loss");
}

}  // namespace headrace
