#include "frontend/msl/reflection.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/RecordLayout.h>

#include "frontend/limits.h"
#include "frontend/lower/texture_names.h"
#include "frontend/msl/rules/address_rules.h"
#include "frontend/msl/source/vocabulary.h"

namespace anymetal::frontend {
namespace {

clang::PrintingPolicy printing_policy() {
  clang::LangOptions language;
  language.CPlusPlus = language.CPlusPlus11 = language.Bool = true;
  clang::PrintingPolicy policy(language);
  policy.AnonymousTagLocations = false;
  return policy;
}

std::size_t number(const clang::TemplateArgument& argument) {
  return argument.getAsIntegral().getZExtValue();
}

// The host gives a tensor's members by these names, and its extents as a plain array. The
// namespace tells it from a user's own template called `tensor`.
void describe_as_tensor(Type& type) {
  type.name.insert(0, "metal::");
  type.fields[0].name = "data";
  type.fields[1].name = "extents";
  type.fields[1].type = type.fields[2].type;
  type.fields[2].name = "strides";
}

bool is_library_struct(clang::QualType type, llvm::StringRef name) {
  const clang::CXXRecordDecl* record = type->getAsCXXRecordDecl();
  return record != nullptr && record->getName() == name && is_ours(*record);
}

class Reflector {
 public:
  explicit Reflector(const clang::ASTContext& context) : context_(context) {}

  bool is_exhausted() const { return fields_ > kMaxReflectedFields; }

  Type reflect(clang::QualType qualified) {
    const clang::QualType type = qualified.getCanonicalType().getUnqualifiedType();
    Type result{.name = name_of(type)};
    if (type->isIncompleteType() || type->isFunctionType() || ++fields_ > kMaxReflectedFields) {
      return result;
    }
    const clang::TypeInfoChars info = context_.getTypeInfoInChars(type);
    result.size = info.Width.getQuantity();
    result.alignment = info.Align.getQuantity();
    if (const auto vector = instance_of(type, {"vec", "packed_vec"}); !vector.empty()) {
      result.kind = Type::Kind::Vector;
      result.scalar = scalar_of(vector[0].getAsType());
      result.length = number(vector[1]);
    } else if (const auto matrix = instance_of(type, {"matrix"}); !matrix.empty()) {
      result.kind = Type::Kind::Matrix;
      result.scalar = scalar_of(matrix[0].getAsType());
      result.columns = number(matrix[1]);
      result.length = number(matrix[2]);
    } else if (const auto array = instance_of(type, {"array"}); !array.empty()) {
      make_array(result, array[0].getAsType(), number(array[1]));
    } else if (const auto inner = instance_of(type, {"atomic", "_atomic", "uniform"});
               !inner.empty()) {
      std::string name = std::move(result.name);
      result = reflect(inner[0].getAsType());
      result.name = std::move(name);
    } else if (const std::optional<TextureTraits> texture = texture_traits(type)) {
      const auto* instance =
          llvm::cast<clang::ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
      result.kind = Type::Kind::Texture;
      result.scalar = scalar_of(instance->getTemplateArgs()[0].getAsType());
      result.texture = *texture;
    } else if (is_sampler(type)) {
      result.kind = Type::Kind::Sampler;
    } else if (type->isPointerOrReferenceType() || is_function_table(type) ||
               is_library_struct(type, "command_buffer")) {
      result.kind = Type::Kind::Pointer;
      result.scalar = DataType::UInt64;
    } else if (is_library_struct(type, "render_pipeline_state")) {
      result.kind = Type::Kind::Scalar;
      result.scalar = DataType::UInt64;
    } else if (const auto* plain = context_.getAsConstantArrayType(type)) {
      make_array(result, plain->getElementType(), plain->getZExtSize());
    } else if (const clang::CXXRecordDecl* record = type->getAsCXXRecordDecl()) {
      result.kind = Type::Kind::Struct;
      add_fields(result, *record, 0);
      if (element_of_bound_tensor(type) && !is_exhausted()) {
        describe_as_tensor(result);
      }
    } else if (type->isArithmeticType()) {
      result.kind = Type::Kind::Scalar;
      result.scalar = scalar_of(type);
    } else if (type->isEnumeralType()) {
      result.kind = Type::Kind::Scalar;
      result.scalar = scalar_of(type->castAsEnumDecl()->getIntegerType());
    }
    return result;
  }

 private:
  DataType scalar_of(clang::QualType type) const {
    using enum DataType;
    if (type->isBooleanType()) {
      return Bool;
    }
    if (type->isFloatingType()) {
      return type->isBFloat16Type() ? BFloat16 : (type->isFloat16Type() ? Float16 : Float32);
    }
    constexpr std::array kIntegers = {Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64};
    const unsigned rank = std::min(llvm::Log2_64(context_.getTypeSize(type) / 8), 3U);
    return kIntegers[2 * rank + (type->isSignedIntegerOrEnumerationType() ? 0 : 1)];
  }

  void make_array(Type& result, clang::QualType element, std::size_t length) {
    result.kind = Type::Kind::Array;
    result.length = length;
    result.fields.push_back({.type = reflect(element)});
  }

  // The members of bases and of anonymous structs and unions count as the struct's own. Bit-fields
  // have no offset in bytes, and are left out.
  void add_fields(Type& result, const clang::CXXRecordDecl& record, std::size_t start) {
    const clang::ASTRecordLayout& layout = context_.getASTRecordLayout(&record);
    for (const clang::CXXBaseSpecifier& base : record.bases()) {
      const clang::CXXRecordDecl* inherited = base.getType()->getAsCXXRecordDecl();
      if (++fields_ <= kMaxReflectedFields) {
        add_fields(result, *inherited, start + layout.getBaseClassOffset(inherited).getQuantity());
      }
    }
    for (const clang::FieldDecl* field : record.fields()) {
      const std::size_t offset = start + layout.getFieldOffset(field->getFieldIndex()) / 8;
      if (field->isAnonymousStructOrUnion()) {
        add_fields(result, *field->getType()->getAsCXXRecordDecl(), offset);
      } else if (!field->isBitField()) {
        result.fields.push_back(
            {field->getNameAsString(), offset, reflect(field->getType()), id_of(*field)});
      }
    }
  }

  const clang::ASTContext& context_;
  std::size_t fields_ = 0;
};

}  // namespace

std::string name_of(clang::QualType type) {
  return in_msl_words(type.getAsString(printing_policy()));
}

std::string name_of(const clang::FunctionDecl& function) {
  std::string name;
  llvm::raw_string_ostream stream(name);
  function.getNameForDiagnostic(stream, printing_policy(), true);
  return in_msl_words(name);
}

std::optional<unsigned> vector_length(clang::QualType type) {
  const auto arguments = instance_of(type, {"vec", "packed_vec"});
  return arguments.empty() ? std::nullopt : std::optional<unsigned>(number(arguments[1]));
}

llvm::ArrayRef<clang::TemplateArgument> instance_of(clang::QualType type,
                                                    llvm::ArrayRef<llvm::StringRef> names) {
  const auto* instance =
      llvm::dyn_cast_or_null<clang::ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  if (instance != nullptr && llvm::is_contained(names, instance->getName()) &&
      instance->getASTContext().getSourceManager().isInSystemHeader(
          instance->getSpecializedTemplate()->getLocation())) {
    return instance->getTemplateArgs().asArray();
  }
  return {};
}

std::optional<std::uint32_t> id_of(const clang::FieldDecl& field) {
  for (const auto* attribute : field.specific_attrs<clang::AnnotateAttr>()) {
    clang::Expr::EvalResult result;
    if (attribute->getAnnotation() == (kAnnotationPrefix + "id").str() &&
        attribute->args_size() == 1 &&
        (*attribute->args_begin())->EvaluateAsInt(result, field.getASTContext())) {
      return result.Val.getInt().getLimitedValue(UINT32_MAX);
    }
  }
  return std::nullopt;
}

clang::QualType innermost_element(clang::QualType type) {
  if (const clang::ArrayType* array = type->getAsArrayTypeUnsafe()) {
    return innermost_element(array->getElementType());
  }
  const auto array = instance_of(type, {"array"});
  return array.empty() ? type : innermost_element(array[0].getAsType());
}

std::optional<TextureTraits> texture_traits(clang::QualType type) {
  const clang::CXXRecordDecl* record = type->getAsCXXRecordDecl();
  std::optional<TextureTraits> traits =
      record != nullptr ? texture_named(record->getName()) : std::nullopt;
  const auto arguments =
      traits ? instance_of(type, {record->getName()}) : llvm::ArrayRef<clang::TemplateArgument>();
  if (!traits || arguments.empty()) {
    return std::nullopt;
  }
  traits->access = static_cast<TextureTraits::Access>(number(arguments[1]));
  return traits;
}

bool is_sampler(clang::QualType type) { return is_library_struct(type, "sampler"); }

bool is_function_table(clang::QualType type) {
  return !instance_of(type, {"visible_function_table"}).empty();
}

std::optional<clang::QualType> element_of_bound_tensor(clang::QualType type) {
  const auto arguments = instance_of(type, {"tensor"});
  const clang::TagDecl* descriptor =
      arguments.empty() ? nullptr : arguments[2].getAsType()->getAsTagDecl();
  if (descriptor == nullptr || descriptor->getName() != "tensor_handle") {
    return std::nullopt;
  }
  return arguments[0].getAsType();
}

std::optional<Type> reflect(clang::QualType type, const clang::ASTContext& context) {
  Reflector reflector(context);
  Type result = reflector.reflect(type);
  return reflector.is_exhausted() ? std::nullopt : std::optional(std::move(result));
}

}  // namespace anymetal::frontend
