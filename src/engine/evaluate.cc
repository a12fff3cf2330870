#include "engine/bad_rows.h"
#include "engine/test_set.h"
#include "headrace/engine.h"
#include "model/score_rows.h"

namespace headrace {

EvaluateResult evaluate(const EvaluateOptions& options, const Observer& observer) {
  return run_guarded([&] {
    EvaluateResult result;
    std::vector<std::string> locations = locations_of(options.data, options.query);
    locations.push_back(options.model);
    Job job(options.run, observer, locations);
    const LoadedModel loaded = load_model(job.context, options.model);
    const Model& model = loaded.model;
    TestSet test(job, options.data, options.query, options.read, model);
    BadRowsFile bad_rows(job.context, options.read, "-");
    test.list_bad_rows(bad_rows);
    result.test = score_test_rows(job.context, test.dataset, model);
    bad_rows.commit();
    result.target = model.target_report();
    result.model = model.report(display_name(options.model));
    result.skipped_rows =
        test.dataset.skipped_rows() + test.dataset.totals().rows.of(Side::kTest) - result.test.rows + bad_rows.count();
    result.query = test.input->query_report();
    result.cache = job.cache_report({&test.dataset});
    result.run = job.report();
    return result;
  });
}

}  // namespace headrace
