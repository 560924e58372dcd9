#include "unspool/doctor.h"

#include "cli/destination.h"
#include "cli/inputs.h"
#include "cli/interrupt.h"
#include "cli/options.h"
#include "cli/request.h"

namespace unspool::cli {
namespace {

struct DoctorFormat {
  std::string_view name;
  void (*write)(const Diagnosis& diagnosis, Sink& sink, bool colour);
};

constexpr DoctorFormat kDoctorFormats[] = {
    {"text", write_diagnosis_text},
    {"json", [](const Diagnosis& diagnosis, Sink& sink,
                bool /*colour*/) { write_diagnosis_json(diagnosis, sink); }},
};

class Doctor final : public Command {
 public:
  Usage usage() override {
    return {"doctor",
            "Why a trace does not decode, and the command that will work",
            {"unspool doctor etb.bin --elf firmware.elf", "unspool doctor perf.data --format json"},
            request_.options({format_option(kDoctorFormats, format_)})};
  }

  Status run() override {
    const Diagnosis diagnosis = examine();
    refuse_input_as_output(request_.output, diagnosis.files);
    if (!diagnosis.unread_directory.empty())
      refuse_file_under_as_output(request_.output, diagnosis.unread_directory);
    Destination destination(request_.output);
    destination.outlive_reader();
    Sink sink([&](std::string_view bytes) { destination.write(bytes); });
    format_->write(diagnosis, sink, use_colour(request_.colour, destination.descriptor()));
    sink.flush();
    // Bad news is a result too.
    destination.commit();
    if (diagnosis.commands.empty()) return Status::kFailed;
    return request_.strict && !diagnosis.losses.empty() ? Status::kGaps : Status::kDone;
  }

 private:
  Diagnosis examine() {
    if (Capture::is_stream(request_.input)) {
      check_destination(request_.output);
      request_.open.stop = &catch_interrupts();
    }
    return blaming_options([this] { return diagnose(request_.input, request_.open); });
  }

  Request request_;
  const DoctorFormat* format_ = nullptr;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<Doctor>(); }

}  // namespace unspool::cli
