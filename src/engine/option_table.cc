#include "engine/option_table.h"

#include <algorithm>

#include "base/text.h"
#include "data/schema.h"
#include "engine/parameters.h"
#include "headrace/error.h"

namespace headrace {
namespace {

using Text = const std::string&;
using enum Option::Arity;

Error bad_value(Text option, Text value, Text remedy) {
  return {ErrorKind::kUsage, "bad_option", formatted("--{}: {} is not allowed", option, quote(value)), remedy};
}

/// The place of `value` among `choices`.
size_t choose(Text option, Text value, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, lower(value));
  if (found != choices.end()) return found - choices.begin();
  const std::string close = nearest(value, choices);
  throw bad_value(option, value,
                  (close.empty() ? "" : formatted("Did you mean {}? ", quote(close))) +
                      formatted("The choices are {}.", quote_list(choices, 20)));
}

/// Declares options, one line each.
class OptionList {
 public:
  [[nodiscard]] std::vector<Option> take() { return std::move(options_); }
  void group(std::string name) { group_ = std::move(name); }

  void add(Text name, Text value, Text help, Option::Arity arity, std::function<void(Text)> set) {
    options_.push_back({name, value, help, arity, std::move(set), group_});
  }
  void flag(Text name, bool& target, Text help) {
    add(name, "", help, kFlag, [&target](Text) { target = true; });
  }
  void text(Text name, Text value, auto& target, Text help) {
    add(name, value, help, kOne, [&target](Text given) { target = given; });
  }
  void path(Text name, Text value, std::string& target, Text help) {
    text(name, value, target, help);
    holds(Option::Content::kPath);
  }
  /// Of the option that was last added.
  void holds(Option::Content content) { options_.back().content = content; }
  /// Items are separated by commas, or given by repeating the option.
  void items(Text name, Text value, Text help, const std::function<void(Text)>& add_item) {
    add(name, value, help, kRepeated, [=](Text given) {
      for (Text item : split(given, ',')) {
        if (!trim(item).empty()) add_item(std::string(trim(item)));
      }
    });
  }
  void names(Text name, std::vector<std::string>& target, Text help) {
    items(name, "A,B", help, [&target](Text item) { target.push_back(item); });
  }
  /// `set` gets the place of the choice, and its text.
  void choice(Text name, Text choices, Text help, const std::function<void(size_t, Text)>& set) {
    add(name, choices, help, kOne, [=](Text given) { set(choose(name, given, split(choices, '|')), lower(given)); });
  }
  template <class Number>
  void number(Text name, Text value, auto& target, Number least, Number most, Text help) {
    add(name, value, help, kOne, [=, &target](Text given) {
      target = static_cast<Number>(parse_bounded("--" + name, given, static_cast<double>(least),
                                                 static_cast<double>(most), std::is_integral_v<Number>));
    });
  }
  void size(Text name, std::optional<uint64_t>& target, Text help) {
    add(name, "SIZE", help, kOne, [=, &target](Text given) {
      if (target = parse_bytes(given); !target) throw bad_value(name, given, "Give a size such as 512MiB or 4GiB.");
    });
  }
  void duration(Text name, auto& target, Text help) {
    add(name, "TIME", help, kOne, [=, &target](Text given) {
      const double seconds = parse_duration(given).value_or(-1);
      if (seconds < 0) throw bad_value(name, given, "Give a time such as 90s, 12h or 30d.");
      target = seconds;
    });
  }
  /// `allowed` lists the characters that make sense, or is empty for any. `none` gives '\0'.
  void character(Text name, std::optional<char>& target, Text allowed, bool may_be_none, Text help) {
    add(name, "CHAR", help, kOne, [=, &target](Text given) {
      static const std::map<std::string, char> kWords{{"tab", '\t'},  {"\\t", '\t'},      {"space", ' '},
                                                      {"comma", ','}, {"semicolon", ';'}, {"pipe", '|'},
                                                      {"point", '.'}, {"none", '\0'}};
      const char c = kWords.contains(given) ? kWords.at(given) : given.size() == 1 ? given[0] : '\n';
      const bool fits =
          c == '\0' ? may_be_none : c != '\n' && c != '\r' && (allowed.empty() || allowed.find(c) != std::string::npos);
      if (!fits)
        throw bad_value(name, given,
                        allowed.empty() ? "Give one character, or its name, such as tab."
                                        : formatted("Give one of the characters in {}.", quote(allowed)));
      target = c;
    });
  }

 private:
  std::vector<Option> options_;
  std::string group_ = "Options";
};

std::pair<std::string, std::string> split_pair(Text option, Text item, char mark, Text example) {
  const size_t at = item.rfind(mark);
  if (at == std::string::npos || at == 0 || at + 1 == item.size())
    throw bad_value(option, item, formatted("Write it as in --{} {}.", option, example));
  return {std::string(trim(item.substr(0, at))), std::string(trim(item.substr(at + 1)))};
}

void add_reading(OptionList& list, ReadOptions& read) {
  list.group("Reading files (detected unless given)");
  list.items("types", "COL=TYPE,...",
             "Column types: bool, int, float, time, string (a category) or text (hashed words)", [&](Text item) {
               const auto [name, type] = split_pair("types", item, '=', "zip=string,age=int");
               if (!parse_type(type)) choose("types", type, {"bool", "int", "float", "time", "string", "text"});
               read.types[name] = type;
             });
  list.choice("format", "parquet|csv|tsv|jsonl|arrow|libsvm|vw", "The files' format",
              [&](size_t, Text name) { read.format = name; });
  list.character("separator", read.separator, "", false, "What stands between cells, such as ';' or tab");
  list.character("quote", read.quote, "", true, "What encloses a cell, or none");
  list.choice("header", "yes|no", "Whether the first row holds the names",
              [&](size_t index, Text) { read.header = index == 0; });
  list.number<uint32_t>("skip-rows", "N", read.skip_rows, 0, 100'000, "Lines to pass over, above the header");
  list.choice("encoding", "utf-8|utf-16le|utf-16be|windows-1252", "The text's encoding",
              [&](size_t, Text name) { read.encoding = name; });
  list.character("decimal", read.decimal, ".,", false, "The decimal mark: '.' or ','");
  list.character("thousands", read.thousands, ".,' ", true, "The mark between groups of digits, or none");
  list.add("null", "A,B", "What means a missing value, beside a blank. Replaces NA, N/A, null, NaN, ? and the like",
           kRepeated, [&](Text given) {
             if (!read.nulls) read.nulls.emplace();
             for (Text word : split(given, ',')) read.nulls->emplace_back(trim(word));
           });
  list.choice("date-order", "dmy|mdy", "Whether 01/02/2026 starts with the day or the month",
              [&](size_t, Text name) { read.date_order = name; });
  list.choice("blank-rows", "skip|keep", "Rows of separators alone. Only predict keeps them by default",
              [&](size_t index, Text) { read.skip_blank_rows = index == 0; });
  list.choice("bad-rows", "stop|skip", "At a malformed row: stop, or skip it and list it in a side file",
              [&](size_t index, Text) { read.skip_bad_rows = index == 1; });
  list.path("bad-rows-file", "FILE", read.bad_rows_file, "That side file. Default: OUTPUT.bad-rows.csv");
}

void add_resources(OptionList& list, RunOptions& run) {
  list.group("Resources");
  list.size("memory", run.memory, "The most memory to use. Default: half of what the machine or its cgroup allows");
  list.number<unsigned>("threads", "N", run.threads, 1, 1024, "Default: one for each core");
  list.path("cache-dir", "DIR", run.cache_dir, "Default: $HEADRACE_CACHE_DIR, else $XDG_CACHE_HOME/headrace");
  list.size("cache-size", run.cache_size, "The most disk for the cache. Default: half of the space open to it");
  list.flag("no-cache", run.no_cache, "Neither read nor write the cache");
  list.choice("device", "auto|cpu|cuda", "Where to compute", [](size_t, Text name) {
    if (name == "cuda")
      throw Error(ErrorKind::kUsage, "no_device", "--device cuda: this headrace has no CUDA back end",
                  "Pass --device cpu.");
  });
}

void add_tables(OptionList& list, std::map<std::string, std::vector<std::string>>& tables) {
  list.add("table", "NAME=DATA", "A table for the query. Repeat a name to give it more files", kRepeated,
           [&](Text given) {
             const size_t at = given.find('=');
             if (at == 0 || at == std::string::npos || at + 1 == given.size())
               throw bad_value("table", given, "Write it as in --table flights=flights/.");
             tables[std::string(trim(given.substr(0, at)))].push_back(given.substr(at + 1));
           });
  list.holds(Option::Content::kNamedPath);
}

void add_query(OptionList& list, QueryOptions& query) {
  list.group("Choosing rows");
  list.text("sql", "QUERY|@FILE", query.sql, "Use a query's result. DATA, if given, is its table `data`");
  list.holds(Option::Content::kQuery);
  add_tables(list, query.tables);
  list.text("where", "CONDITION", query.where, "Use only these rows, such as \"day >= '2026-01-01'\"");
}

void add_target(OptionList& list, TrainOptions& options) {
  list.text("target", "COL", options.target, "The column to predict");
  list.choice("task", "binary|multiclass|regression", "Default: inferred from the target",
              [&](size_t index, Text) { options.task = static_cast<Task>(index); });
  list.text("positive", "VALUE", options.positive,
            "The label whose probability is given. Default: 1, true or yes, else the rarer");
  list.names("drop", options.drop, "Columns not to learn from");
  list.text("weight", "COL", options.weight, "A column of row weights");
}

void add_split(OptionList& list, TrainOptions& options) {
  list.group("Test rows");
  list.add("test", "DATA", "Take them from these files, and hold nothing out", kMany,
           [&](Text location) { options.test.push_back(location); });
  list.holds(Option::Content::kPath);
  list.number<double>("split", "SHARE", options.split, 0, 0.99, "The share of rows to hold out. Default: 0.2");
  list.text("test-where", "CONDITION", options.test_where, "Hold out these rows, such as 'month >= 10'");
  list.text("split-time", "COL", options.split_time, "Hold out the latest rows");
  list.text("split-key", "COL", options.split_key, "Keep rows that share this column on one side");
  list.flag("stratify", options.stratify, "Hold out the same share of each class");
}

void add_sides(OptionList& list, RowChoice& rows, std::string& test_where) {
  list.choice("rows", "all|train|test", "One side of the model's split of these rows. Default: all",
              [&](size_t index, Text) { rows = static_cast<RowChoice>(index); });
  list.text("test-where", "CONDITION", test_where, "For --rows: the condition that the model was trained with");
}

void add_raw_csv(OptionList& list, bool& target) {
  list.flag("raw-csv", target, "Do not escape text that a spreadsheet would run as a formula");
}

/// Ends the options of a command that trains nothing.
std::vector<Option> finish_without_seed(OptionList& list, RunOptions& run) {
  add_resources(list, run);
  list.add("seed", "N", "Accepted by every command. This one draws no random numbers", kOne, [](Text) {});
  return list.take();
}

}  // namespace

std::vector<Option> options_of(TrainOptions& options) {
  OptionList list;
  list.path("output", "MODEL", options.output, "Where to write the model. Default: model.hrm");
  add_target(list, options);
  list.items("cross", "A:B", "Add hashed pairs of two columns' features. * and ? are wildcards",
             [&](Text item) { options.crosses.push_back(split_pair("cross", item, ':', "user:item")); });
  add_query(list, options.query);
  add_split(list, options);
  list.flag("refit", options.refit, "Score on the test rows, and then save a model that is trained on all rows");
  list.group("Learning");
  list.choice("model", "linear|trees|mlp|kmeans|pca", "Default: linear. The last two take no target",
              [&](size_t, Text name) { options.model = name; });
  list.number<uint32_t>("epochs", "N", options.epochs, 1, 100'000,
                        "Make just N passes. Default: until it stops improving");
  list.add(
      "param", "NAME=VALUE",
      "linear: l1, l2, rate, bits. trees: rounds, depth, bins, rate, l1, l2, min_child_weight, subsample, colsample. "
      "mlp: hidden, embedding, precision, batch, rate, l2, bits. kmeans: k. pca: components, method. Several values, "
      "as in l2=1e-6,1e-4, are compared on validation rows",
      kRepeated, [&](Text given) {
        std::string* values = nullptr;
        for (Text item : split(given, ',')) {
          if (trim(item).empty()) continue;
          if (values != nullptr && item.find('=') == std::string::npos) {
            *values += "," + item;
          } else {
            const auto [name, value] = split_pair("param", item, '=', "l2=1e-6");
            values = &(options.params[name] = value);
          }
        }
      });
  list.number<uint64_t>("seed", "N", options.seed, 0, uint64_t{1} << 53, "Seeds the order of the rows. Default: 0");
  list.choice("balance", "none|weights|resample",
              "Even out the classes while learning. Probabilities are corrected back",
              [&](size_t index, Text) { options.balance = static_cast<Balance>(index); });
  list.text("threshold", "GOAL", options.threshold,
            "When to answer positive: 0.1, or precision=0.9, recall=0.8, top=1% or f1 on validation rows");
  list.number<double>("sample", "SHARE", options.sample, 1e-9, 1, "Learn from this share of the training rows");
  list.path("init", "MODEL", options.init, "Go on from this model, with its transforms, on these rows alone");
  list.flag("resume", options.resume, "Go on from MODEL.checkpoint");
  list.duration("checkpoint-every", options.checkpoint_seconds, "Default: 30s");
  add_reading(list, options.read);
  add_resources(list, options.run);
  return list.take();
}

std::vector<Option> options_of(PredictOptions& options) {
  OptionList list;
  list.path("output", "FILE", options.output, "A .parquet, .csv or .tsv file. Default: CSV on standard output");
  list.names("keep", options.keep, "Input columns to copy to the output");
  list.flag("all-probabilities", options.all_probabilities, "Add a probability_LABEL column for every class");
  add_raw_csv(list, options.raw_csv);
  add_query(list, options.query);
  add_sides(list, options.rows, options.test_where);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(EvaluateOptions& options) {
  OptionList list;
  list.text("by", "COL", options.by, "Also score the rows of each value of this column");
  add_query(list, options.query);
  add_sides(list, options.rows, options.test_where);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(InspectOptions& options) {
  OptionList list;
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(ExportOptions& options) {
  OptionList list;
  list.choice("format", "onnx|xgboost", "XGBoost's is for trees: JSON, or UBJSON for a .ubj file",
              [&](size_t, Text name) { options.format = name; });
  list.path("output", "FILE", options.output, "Where to write it");
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(PrepareOptions& options) {
  OptionList list;
  list.path("output", "DIR", options.output, "The folder for train.parquet and test.parquet");
  add_target(list, options);
  add_query(list, options.query);
  add_split(list, options);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(SqlOptions& options) {
  OptionList list;
  add_tables(list, options.tables);
  list.path("output", "FILE|DIR", options.output,
            "A .parquet, .csv or .tsv file, a folder, or - for CSV. Default: print a table");
  list.names("partition-by", options.partition_by, "Make a key=value folder for each value of these columns");
  list.size("partition-size", options.partition_size, "About how large a folder's files may be. Default: 128MiB");
  list.number<uint32_t>("max-rows", "N", options.max_rows, 0, 10'000, "The most rows to print. Default: 100");
  add_raw_csv(list, options.raw_csv);
  add_reading(list, options.read);
  return finish_without_seed(list, options.run);
}

std::vector<Option> options_of(CacheOptions& options) {
  OptionList list;
  if (options.action == CacheOptions::Action::kPrune) {
    list.duration("older-than", options.older_than, "Remove entries that were last used longer ago, such as 30d");
    list.size("max-size", options.max_size, "Remove the entries that save least time until this much is left");
  }
  if (options.action == CacheOptions::Action::kWhy) {
    for (const char* name : {"target", "drop", "weight", "split", "model"}) {
      list.add(name, "...", "As for train. It never causes a rebuild", kRepeated, [](Text) {});
    }
    add_reading(list, options.read);
  }
  return finish_without_seed(list, options.run);
}

}  // namespace headrace
