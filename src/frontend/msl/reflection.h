#pragma once

#include <clang/AST/Decl.h>

#include <optional>
#include <string>

#include "anymetal/signature.h"

namespace anymetal::frontend {

/// As MSL spells it.
std::string name_of(clang::QualType type);

/// With its namespaces and template arguments.
std::string name_of(const clang::FunctionDecl& function);

/// The number of components, if the type is a vector or a packed vector.
std::optional<unsigned> vector_length(clang::QualType type);

/// The arguments, if the type is an instance of one of the standard library's templates named here.
llvm::ArrayRef<clang::TemplateArgument> instance_of(clang::QualType type,
                                                    llvm::ArrayRef<llvm::StringRef> names);

/// From the member's `[[id(n)]]`.
std::optional<std::uint32_t> id_of(const clang::FieldDecl& field);

/// The type without the arrays around it, be they C's or `array`.
clang::QualType innermost_element(clang::QualType type);

/// Nothing unless the type is a texture.
std::optional<TextureTraits> texture_traits(clang::QualType type);

bool is_sampler(clang::QualType type);

bool is_function_table(clang::QualType type);

/// The type of the elements, with their address space, if the type is a tensor that the host binds.
std::optional<clang::QualType> element_of_bound_tensor(clang::QualType type);

/// The layout of a type, or nothing if it has more than kMaxReflectedFields members.
std::optional<Type> reflect(clang::QualType type, const clang::ASTContext& context);

}  // namespace anymetal::frontend
