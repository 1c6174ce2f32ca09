#pragma once

#include "frontend/lower/stage_roles.h"
#include "frontend/msl/interface.h"

/// \file
/// The values that a vertex or fragment function exchanges with the fixed functions.

namespace anymetal::frontend {

/// The attribute that gives the declaration a role at this port. One for another port is an error,
/// unless a struct that two ports share may have it.
const clang::AnnotateAttr* find_role(Session& session, const clang::DeclaratorDecl& decl,
                                     Port port);

/// Without a role, it is a varying.
void describe_variable(Session& session, const clang::DeclaratorDecl& decl,
                       const clang::AnnotateAttr* role, Port port, Argument& argument);

/// Gives the argument a role that no attribute states. Its type must be set.
void imply_role(Session& session, StageVariable::Role role, Argument& argument);

/// Adds a variable for each part of `whole` that lies in one piece in its master, and returns the
/// size of that.
std::size_t add_imageblock_data(Session& session, const clang::DeclaratorDecl& decl,
                                const clang::AnnotateAttr& attribute, const Argument& whole,
                                std::vector<Argument>& arguments);

}  // namespace anymetal::frontend
