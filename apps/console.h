#pragma once

#include <string>

#include "headrace/observer.h"

namespace headrace {

/// The terminal's side of a job: progress and warnings on standard error, and Ctrl-C.
class Console {
 public:
  /// If `quiet`, only warnings are shown.
  explicit Console(bool quiet);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { erase_bar(); }

  [[nodiscard]] const Observer& observer() const { return observer_; }

 private:
  void show(const Progress& progress);
  void erase_bar();

  Observer observer_;
  bool is_terminal_;
  bool bar_shown_ = false;
  double last_line_ = 0;
};

}  // namespace headrace
