#include "case.h"

#include "support/paths.h"

namespace unspool::bench {

const test::TempDir& Inputs::get(const std::string& name,
                                 const std::function<void(const test::TempDir&)>& fill) {
  const auto [entry, is_new] = directories_.try_emplace(name);
  try {
    if (is_new) fill(entry->second);
  } catch (...) {
    directories_.erase(entry);
    throw;
  }
  return entry->second;
}

std::string Inputs::kept(const std::string& name,
                         const std::function<void(const test::TempDir&)>& fill) {
  namespace fs = std::filesystem;
  const fs::path place = test::build_dir() / "bench" / "inputs" / name;
  if (exists(place)) return place;
  const test::TempDir made;
  fill(made);
  // An interrupted run must not leave half of it under the name.
  const fs::path partial = place.string() + ".partial";
  remove_all(partial);
  create_directories(partial);
  copy(made.path(), partial, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  rename(partial, place);
  return place;
}

}  // namespace unspool::bench
