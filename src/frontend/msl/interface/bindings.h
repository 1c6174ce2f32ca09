#pragma once

#include "frontend/msl/interface.h"

/// \file
/// The arguments that the host binds: buffers, threadgroup memory, textures and samplers.

namespace anymetal::frontend {

/// Whether an argument of this type is one of them.
bool is_bindable(clang::QualType type);

void describe_binding(Session& session, const clang::DeclaratorDecl& decl, Stage stage,
                      Argument& argument);

/// Gives each unnumbered one the first indices that are free.
void assign_indices(std::vector<Argument>& arguments);

}  // namespace anymetal::frontend
