#include "engine/bad_rows.h"
#include "engine/test_set.h"
#include "headrace/engine.h"
#include "model/score_rows.h"

namespace headrace {

EvaluateResult evaluate(const EvaluateOptions& options, const Observer& observer) {
  return run_guarded([&] {
    EvaluateResult result;
    std::vector<std::string> locations = options.data;
    locations.push_back(options.model);
    Job job(options.run, observer, locations);
    const LoadedModel loaded = load_model(job.context, options.model);
    const Model& model = loaded.model;
    TestSet test(job, options.data, options.read, model);
    BadRowsFile bad_rows(job.context, options.read, "-");
    bad_rows.append_from(test.table, test.dataset);
    result.test = score_test_rows(job.context, test.dataset, model);
    bad_rows.commit();
    result.target = model.target_report();
    result.model = model.report(display_name(options.model));
    result.skipped_rows = test.dataset.totals().rows.total() - result.test.rows + bad_rows.count();
    result.cache = job.cache_report({&test.dataset});
    result.run = job.report();
    return result;
  });
}

}  // namespace headrace
