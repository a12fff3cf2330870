// Boosting on a cluster: one task on each worker, which all talk through XGBoost's own collective.
#pragma once

#include "learners/trees/boosting.h"
#include "learners/trees/xgboost.h"

namespace headrace {

struct TeamOrders {
  static constexpr const char* kName = "boost";

  Bytes lesson;
  bool spares_validation = false;
  std::string tracker;  ///< How to reach it, as XGBoost gives that.
  Boosting start;

  void fields(auto& archive) { archive(lesson, spares_validation, tracker, start); }
};

/// As `boost`, for the driver. `after_round` comes only now and then. If a worker is lost, the rest go on from there.
void boost_on_cluster(Context& context, const TreeJob& job, const TreeOptions& options, Boosting& progress,
                      const std::function<void()>& after_round);

/// A worker's place in the team. It must stay on one thread.
class TeamMember {
 public:
  TeamMember(const TeamOrders& orders, size_t rank)
      : orders_(orders), rank_(rank), communicator_(orders.tracker, rank) {}

  /// The first member posts its Boosting now and then, and returns the last.
  [[nodiscard]] Bytes boost(Context& context, const TreeJob& job, const TreeOptions& options,
                            const std::function<void(Bytes)>& post) const;

 private:
  const TeamOrders& orders_;
  const size_t rank_;
  xgboost::Communicator communicator_;
};

}  // namespace headrace
