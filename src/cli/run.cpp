#include <memory>

#include "cli/command.h"
#include "cli/prepared_launch.h"

namespace anymetal::cli {

Action define_run(CLI::App& command) {
  const auto flags = std::make_shared<LaunchFlags>();
  flags->add_to(command);
  return [flags](Output& output) {
    const PreparedLaunch prepared(flags->description(), output);
    const Kernel& kernel = prepared.kernel();
    output["kernel"] = kernel.name();
    output["device"] = kernel.device().name();
    const Report report = prepared.run();
    output["seconds"] = report.seconds;
    output.warnings(report.findings);
    output.line("{} ran on {} in {}", kernel.name(), kernel.device().name(),
                format_seconds(report.seconds));
    prepared.save_outputs(output);
  };
}

}  // namespace anymetal::cli
