// The arguments and options that several commands have.
#pragma once

#include "commands/options/option_list.h"
#include "headrace/options.h"

namespace headrace {

/// The largest seed, since options are read as doubles.
inline constexpr uint64_t kMaxSeed = uint64_t{1} << 53;

void add_data_argument(OptionList& list, std::vector<std::string>& data);
void add_model_argument(OptionList& list, std::string& model);

// Each of these starts a heading in help.

/// How files are read. These options change the cache.
void add_reading(OptionList& list, ReadOptions& read);
/// The query and the condition that choose the rows.
void add_query(OptionList& list, QueryOptions& query);
/// Which rows are held out for testing.
void add_split(OptionList& list, TrainOptions& options);
/// Memory and threads.
void add_limits(OptionList& list, RunOptions& run);
/// Memory and threads, and the cache, the cluster, the GPU and the trace.
void add_resources(OptionList& list, RunOptions& run);

// These go under the current heading.

/// How text spells numbers, dates and missing values.
void add_spelling(OptionList& list, ReadOptions& read);
void add_tables(OptionList& list, std::map<std::string, std::vector<std::string>>& tables);
/// What is predicted, and from which columns.
void add_target(OptionList& list, TrainOptions& options);
/// Which side of a model's split is used.
void add_sides(OptionList& list, RowChoice& rows, std::string& test_where);
void add_extra_outputs(OptionList& list, std::optional<double>& interval, bool& explain);
void add_allow_unknown(OptionList& list, bool& allow_unknown);
void add_seed(OptionList& list, uint64_t& seed);
/// Every command accepts --seed, so that scripts can pass it to all. This is for one that has no use for it.
void add_unused_seed(OptionList& list);
void add_raw_csv(OptionList& list, bool& raw_csv);
void add_table_output(OptionList& list, std::string& output, bool& raw_csv);
void add_report(OptionList& list, std::string& report);

}  // namespace headrace
