#pragma once

#include "frontend/air/interface/node.h"
#include "frontend/lower/stage_roles.h"

namespace anymetal::frontend::air {

/// Makes the argument an input or output of a stage, if the word at `kind` in its node says that it
/// is one. `passed` is the type of its value.
bool describe_variable(DeclaredArgument& argument, const Node& node, unsigned kind, Port port,
                       const llvm::Type& passed);

}  // namespace anymetal::frontend::air
