#include <clang/AST/Attr.h>
#include <clang/Sema/Sema.h>
#include <fmt/format.h>
#include <llvm/ADT/StringSet.h>

#include "frontend/msl/interface.h"
#include "frontend/msl/reflection.h"
#include "frontend/msl/rules/address_rules.h"
#include "frontend/msl/rules/rules.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {
namespace {

// What a buffer may hold (2.8, 2.13).
class BufferContents {
 public:
  BufferContents(Session& session, const clang::DeclaratorDecl& buffer)
      : session_(session), buffer_(buffer) {}

  void check() {
    const clang::QualType pointee = buffer_.getType()->getPointeeType();
    if (element_of(pointee)->isPointerType()) {
      forbid("a pointer that is not a member of a struct; wrap it in one");
    } else {
      visit(pointee);
    }
    if (has_pointer_ && union_ != nullptr) {
      forbid("both pointers and a union");
      session_.diagnostics().note(union_->getLocation(), "the union is declared here");
    }
  }

 private:
  clang::QualType element_of(clang::QualType type) const {
    return buffer_.getASTContext().getBaseElementType(type);
  }

  void forbid(const std::string& what) {
    session_.diagnostics().forbid(
        buffer_.getLocation(),
        fmt::format("the buffer '{}' cannot hold {}", buffer_.getNameAsString(), what));
  }

  void visit_pointee(clang::QualType pointee) {
    has_pointer_ = true;
    const AddressSpace space = space_of(element_of(pointee).getAddressSpace());
    if (element_of(pointee)->isPointerType()) {
      forbid("a pointer to a pointer; wrap the inner one in a struct");
    } else if (space == AddressSpace::Threadgroup ||
               (space == AddressSpace::Thread && session_.version() < kGenericVersion)) {
      forbid(fmt::format("a pointer to '{}' memory", keyword_of(space)));
    }
  }

  void visit(clang::QualType whole) {
    const clang::QualType type = element_of(whole);
    (void)session_.compiler().getSema().isCompleteType(buffer_.getLocation(), type);
    const clang::CXXRecordDecl* record = type->getAsCXXRecordDecl();
    if (const auto inner = instance_of(type, {"array", "vec", "packed_vec"}); !inner.empty()) {
      visit(inner[0].getAsType());
    } else if (type->isPointerOrReferenceType() && !type->isFunctionPointerType()) {
      visit_pointee(type->getPointeeType());
    } else if (type->isIntegerType() && session_.version() < kLongBufferVersion &&
               buffer_.getASTContext().getTypeSize(type) == 64) {
      forbid("64-bit integers before -std=metal2.3");
    } else if (record != nullptr && record->hasDefinition() && !is_ours(*record) &&
               seen_.insert(record).second) {
      union_ = record->isUnion() ? record : union_;
      check_ids(*record);
      for (const clang::FieldDecl* field : record->fields()) {
        visit(field->getType());
      }
    }
  }

  // A member without an id follows the one before it, and an array takes one for each element.
  void check_ids(const clang::CXXRecordDecl& record) {
    const clang::ASTContext& context = buffer_.getASTContext();
    std::uint64_t next = 0;
    for (const clang::FieldDecl* field : record.fields()) {
      const std::optional<std::uint32_t> id = id_of(*field);
      if (id && *id < next) {
        session_.diagnostics().forbid(
            field->getLocation(),
            fmt::format("the ids of a struct must increase, so that of '{}' must be at least {}",
                        field->getNameAsString(), next));
      }
      const auto* array = context.getAsConstantArrayType(field->getType());
      next = id.value_or(next) + (array ? context.getConstantArrayElementCount(array) : 1);
    }
  }

  Session& session_;
  const clang::DeclaratorDecl& buffer_;
  llvm::DenseSet<const clang::Decl*> seen_;
  const clang::Decl* union_ = nullptr;
  bool has_pointer_ = false;
};

// 5.2.1
void check_index(Session& session, const clang::AnnotateAttr& attribute) {
  const clang::QualType type = (*attribute.args_begin())->IgnoreImpCasts()->getType();
  if (type->isBuiltinType() && type->isIntegerType() &&
      (type->isBooleanType() || session.compiler().getASTContext().getTypeSize(type) == 64)) {
    session.diagnostics().forbid(
        attribute.getLocation(),
        fmt::format("an index cannot have the type '{}'; use int or uint",
                    name_of(type.getCanonicalType().getUnqualifiedType())));
  }
}

// 5.2.3.6. `inputs` has the thread attributes that the kernel already takes.
void check_parameter(Session& session, const clang::DeclaratorDecl& decl,
                     llvm::StringSet<>& inputs) {
  const clang::QualType type = decl.getType();
  const bool is_optional = find_attribute(decl, "function_constant") != nullptr;
  llvm::StringRef source;
  for (const clang::AnnotateAttr* attribute : decl.specific_attrs<clang::AnnotateAttr>()) {
    const llvm::StringRef name = attribute_name(*attribute);
    const bool is_input = thread_input_named(name).has_value();
    const auto forbid = [&](const std::string& message) {
      session.diagnostics().forbid(attribute->getLocation(), message);
    };
    // An instance has its template's attributes as well as its own.
    if ((!is_input && !binding_kind(name)) || name == source) {
      continue;
    }
    if (!source.empty()) {
      forbid(fmt::format("one parameter cannot be both '{}' and '{}'", source.str(), name.str()));
    } else if (!is_input) {
      check_index(session, *attribute);
    } else if (!is_optional && !inputs.insert(name).second) {
      forbid(fmt::format("the kernel already has a parameter with '{}'", name.str()));
    } else if (!instance_of(type, {"packed_vec", "atomic", "_atomic"}).empty()) {
      forbid(fmt::format("'{}' cannot have the type '{}'", name.str(), name_of(type)));
    }
    source = name;
  }
  if (const clang::CXXRecordDecl* record = type->getAsCXXRecordDecl();
      record != nullptr && record->hasDefinition() && !is_ours(*record)) {
    for (const clang::FieldDecl* field : record->fields()) {
      check_parameter(session, *field, inputs);
    }
  } else if (type->isPointerOrReferenceType()) {
    const AddressSpace space = space_of(type->getPointeeType().getAddressSpace());
    if (space == AddressSpace::Device || space == AddressSpace::Constant) {
      BufferContents(session, decl).check();
    }
  }
}

}  // namespace

void check_parameters(Session& session, const clang::FunctionDecl& kernel) {
  llvm::StringSet<> inputs;
  for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
    check_parameter(session, *parameter, inputs);
  }
}

}  // namespace anymetal::frontend
