#include "job/cluster/table_description.h"

namespace headrace {

std::vector<Source> sources_of(std::span<const SourceNote> notes) {
  std::map<std::string, RemotePath> remotes;
  std::vector<Source> sources;
  for (const SourceNote& note : notes) {
    Source& source =
        sources.emplace_back(Source{.name = note.name, .path = note.path, .path_values = note.path_values});
    if (note.is_lent()) source.lent_part = note.name;
    if (note.url.empty()) continue;
    if (!remotes.contains(note.url)) remotes[note.url] = resolve_url(note.url);
    source.remote = remotes[note.url];
    source.remote->path = note.path;
  }
  return sources;
}

std::vector<Source> TableDescription::stand_ins() const {
  std::vector<Source> files = sources_of(sources);
  for (size_t f = 0; f < files.size(); ++f) {
    if (query) files[f] = {.name = "the query's rows from " + files[f].name, .lent_part = files[f].lent_part};
    if (query || sources[f].is_lent()) files[f].origin = {.change = f < changes.size() ? changes[f] : ""};
  }
  return files;
}

void ProbeResult::add_joins(const std::vector<JoinReport>& other) {
  for (size_t j = 0; j < other.size(); ++j) {
    if (j == joins.size()) {
      joins.push_back(other[j]);
      continue;
    }
    joins[j].rows += other[j].rows;
    joins[j].matched_rows += other[j].matched_rows;
    joins[j].added_rows += other[j].added_rows;
    joins[j].estimated |= other[j].estimated;
  }
}

}  // namespace headrace
