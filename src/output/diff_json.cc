#include <algorithm>
#include <span>

#include "analysis/places.h"
#include "output/json_document.h"
#include "unspool/diff.h"

namespace unspool {
namespace {

class DiffJson {
 public:
  explicit DiffJson(const Both<Capture>& runs)
      : places_{Places(runs[0].code()), Places(runs[1].code())} {}

  [[nodiscard]] Json document(const Diff& diff, const DiffWriteOptions& options) const {
    constexpr const char* kVerdicts[] = {"same", "different", "incomparable"};
    Json result = {{"version", kJsonVersion},
                   {"verdict", kVerdicts[static_cast<size_t>(diff.verdict)]},
                   {"complete", diff.complete}};
    for (size_t run = 0; run < 2; ++run) {
      result[kRuns[run]] = {{"input", options.inputs[run]},
                            {"instructions", diff.instructions[run]},
                            {"uncompared_threads", diff.uncompared_threads[run]}};
    }
    for (const char* list : {"different_builds", "threads", "functions"})
      result[list] = Json::array();
    for (const Rebuild& rebuild : diff.rebuilds) {
      Json& entry = result["different_builds"].emplace_back();
      for (size_t run = 0; run < 2; ++run) {
        const ImageInfo& image = places_[run].image(rebuild.images[run]);
        entry[kRuns[run]] = {{"image", image.name}, {"build_id", image.build_id}};
      }
      entry["compared"] = rebuild.compared;
    }
    for (const ThreadDiff& each : diff.threads) result["threads"].push_back(thread(each));
    for (const auto& [name, image, counts] :
         std::span(diff.functions).first(std::min(diff.functions.size(), options.rows))) {
      result["functions"].push_back(
          {{"name", name}, {"image", image}, {"a", counts[0]}, {"b", counts[1]}});
    }
    return result;
  }

 private:
  static constexpr Both<const char*> kRuns = {"a", "b"};

  [[nodiscard]] Json thread(const ThreadDiff& thread) const {
    constexpr const char* kReasons[] = {"start", "gap", "end"};
    Json result = {{"compared", thread.compared}};
    for (size_t run = 0; run < 2; ++run) {
      Json& side = result[kRuns[run]];
      side["name"] = thread.names[run];
      side["uncompared"] = thread.uncompared_instructions[run];
      if (!thread.parting) side["left_out"] = thread.left_out[run];
    }
    if (thread.parting) {
      result["parting"] = {{"after_gap", thread.parting->after_gap},
                           {"a", course(0, thread.parting->runs[0])},
                           {"b", course(1, thread.parting->runs[1])}};
    }
    result["uncompared_stretches"] = thread.uncompared_stretches;
    Json& stretches = result["uncompared"] = Json::array();
    for (const Uncompared& stretch : thread.uncompared) {
      Json& entry = stretches.emplace_back();
      entry["reason"] = kReasons[static_cast<size_t>(stretch.reason)];
      for (size_t run = 0; run < 2; ++run) {
        entry[kRuns[run]] = {{"from", stretch.from[run]},
                             {"instructions", stretch.instructions[run]}};
        if (stretch.fault[run]) entry[kRuns[run]]["fault"] = name(*stretch.fault[run]);
      }
    }
    return result;
  }

  [[nodiscard]] Json course(size_t run, const DiffCourse& course) const {
    Json result = {{"last", course.last}};
    if (course.next) result["next"] = *course.next;
    if (!course.exception.empty()) result["exception"] = course.exception;
    result["stack"] = places(run, course.stack);
    result["onward"] = places(run, course.onward);
    return result;
  }

  [[nodiscard]] Json places(size_t run, const std::vector<DiffPlace>& places) const {
    Json result = Json::array();
    for (const DiffPlace& place : places) {
      Json& entry = result.emplace_back(Json::object());
      if (!place.function.empty()) entry["function"] = place.function;
      if (place.address) entry["address"] = json_hex(*place.address);
      if (!place.name.empty()) entry["place"] = place.name;
      if (place.image) entry["image"] = places_[run].image(*place.image).name;
      for (const auto& [function, file, line] : place.frames)
        entry["frames"].push_back(
            {{"function", demangle(function)}, {"file", file}, {"line", line}});
    }
    return result;
  }

  Both<Places> places_;
};

}  // namespace

void write_diff_json(const Both<Capture>& runs, const Diff& diff, Sink& sink,
                     const DiffWriteOptions& options) {
  write_document(DiffJson(runs).document(diff, options), sink);
}

}  // namespace unspool
