#include <memory>

#include "anymetal/advice.h"
#include "cli/advice.h"
#include "cli/command.h"
#include "cli/launch/prepared_launch.h"

namespace anymetal::cli {

Action define_run(CLI::App& command) {
  const auto flags = std::make_shared<LaunchFlags>();
  const auto adviser = std::make_shared<Adviser>();
  flags->add_to(command);
  adviser->add_to(command);
  return [flags, adviser](Output& output) {
    const PreparedLaunch prepared(flags->description(), output);
    const Kernel& kernel = prepared.kernel();
    output["kernel"] = kernel.name();
    output["device"] = kernel.device().name();
    const Report report = prepared.run();
    output["seconds"] = report.seconds;
    output.warnings(report.findings);
    if (adviser->is_on() && kernel.signature().stage == Stage::Kernel) {
      adviser->give(advise(kernel, prepared.launch(), prepared.arguments()), output);
    }
    output.line("{} ran on {} in {}", kernel.name(), kernel.device().name(),
                format_seconds(report.seconds));
    prepared.save_outputs(output);
  };
}

}  // namespace anymetal::cli
