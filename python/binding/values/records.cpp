#include "binding/values/records.h"

#include "anymetal/linalg.h"
#include "support/texture_names.h"

namespace anymetal::python {
namespace {

constexpr Spellings<Severity, 2> kSeverity = {"severity", {"warning", "error"}};
constexpr Spellings<AddressSpace, 4> kSpace = {"space",
                                               {"thread", "device", "constant", "threadgroup"}};
constexpr Spellings<Type::Kind, 9> kKind = {
    "kind",
    {"void", "scalar", "vector", "matrix", "array", "struct", "pointer", "texture", "sampler"}};
constexpr Spellings<Parameter::Kind, 4> kParameterKind = {
    "kind", {"buffer", "threadgroup", "texture", "sampler"}};
constexpr Spellings<StageVariable::Role, 25> kRole = {"role",
                                                      {"varying",
                                                       "attribute",
                                                       "vertex_id",
                                                       "instance_id",
                                                       "base_vertex",
                                                       "base_instance",
                                                       "amplification_id",
                                                       "amplification_count",
                                                       "position",
                                                       "point_size",
                                                       "clip_distance",
                                                       "render_target_array_index",
                                                       "viewport_array_index",
                                                       "front_facing",
                                                       "point_coord",
                                                       "primitive_id",
                                                       "barycentric_coord",
                                                       "sample_id",
                                                       "sample_mask",
                                                       "post_depth_coverage",
                                                       "color",
                                                       "second_color",
                                                       "depth",
                                                       "stencil",
                                                       "imageblock_data"}};
constexpr Spellings<StageVariable::Interpolation, 3> kInterpolation = {
    "interpolation", {"perspective", "no_perspective", "flat"}};
constexpr Spellings<StageVariable::Sampling, 3> kSampling = {"sampling",
                                                             {"center", "centroid", "sample"}};

// Imported with the extension, and never released: threads may need them until the process ends.
nb::handle records_module;
nb::handle errors_module;

const char* class_name(const Error& error) {
  const std::pair<bool, const char*> classes[] = {
      {dynamic_cast<const CompileError*>(&error), "CompileError"},
      {dynamic_cast<const BindingError*>(&error), "BindingError"},
      {dynamic_cast<const LimitError*>(&error), "LimitError"},
      {dynamic_cast<const KernelFault*>(&error), "KernelFault"},
      {dynamic_cast<const InternalError*>(&error), "InternalError"},
      {dynamic_cast<const LinAlgError*>(&error), "LinAlgError"},
      {dynamic_cast<const OutOfRangeError*>(&error), "OutOfRangeError"},
      {dynamic_cast<const OperandError*>(&error), "OperandError"},
  };
  for (const auto& [matches, name] : classes) {
    if (matches) {
      return name;
    }
  }
  return "Error";
}

}  // namespace

nb::handle records() { return records_module; }

nb::str lenient_str(std::string_view text) {
  PyObject* result =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (result == nullptr) {
    throw nb::python_error();
  }
  return nb::steal<nb::str>(result);
}

nb::object to_python(const SourceLocation& location) {
  return record("SourceLocation", lenient_str(location.file), location.line, location.column);
}

nb::object to_python(const Finding& finding) {
  return record("Finding", finding.kind, kSeverity(finding.severity), lenient_str(finding.message),
                to_python(finding.locations));
}

nb::object to_python(const Report& report) {
  return record("Report", report.seconds, to_python(report.findings));
}

nb::object to_python(const Type& type) {
  using Kind = Type::Kind;
  std::optional<std::string_view> scalar;
  if (type.kind == Kind::Scalar || type.kind == Kind::Vector || type.kind == Kind::Matrix ||
      type.kind == Kind::Texture) {
    scalar = name_of(type.scalar);
  }
  const TextureTraits& traits = type.texture;
  const nb::object texture = type.kind == Kind::Texture
                                 ? record("TextureTraits", spelling_of(traits.type),
                                          spelling_of(traits.access), traits.is_depth)
                                 : nb::none();
  return record("Type", kKind(type.kind), type.name, type.size, type.alignment, scalar, type.length,
                type.columns, to_python(type.fields), texture);
}

nb::object to_python(const Field& field) {
  return record("Field", field.name, field.offset, to_python(field.type), field.id);
}

nb::object to_python(const Parameter& parameter) {
  return record(
      "Parameter", parameter.name, kSpace(parameter.space), parameter.index,
      to_python(parameter.type), parameter.is_reference, parameter.is_writable,
      to_python(parameter.location),
      kParameterKind(parameter.space == AddressSpace::Threadgroup ? Parameter::Kind::Threadgroup
                                                                  : parameter.kind));
}

nb::object to_python(const FunctionConstant& constant) {
  return record("FunctionConstant", constant.name, constant.index, to_python(constant.type));
}

nb::object to_python(const StageVariable& variable) {
  return record("StageVariable", variable.name, kRole(variable.role), variable.index,
                variable.link_name, to_python(variable.type),
                kInterpolation(variable.interpolation), kSampling(variable.sampling),
                to_python(variable.location));
}

nb::object to_python(const Signature& signature) {
  return record("Signature", signature.name, to_python(signature.parameters),
                to_python(signature.constants), signature.max_threads_per_threadgroup,
                signature.static_threadgroup_memory, to_python(signature.location),
                spelling_of(signature.stage), to_python(signature.inputs),
                to_python(signature.outputs), signature.has_early_fragment_tests,
                signature.takes_imageblock, signature.imageblock_size);
}

nb::object to_python(const Error& error) {
  return errors_module.attr(class_name(error))(lenient_str(error.what()),
                                               to_python(error.findings()));
}

void bind_errors(nb::module_& /*module*/) {
  records_module = nb::module_::import_("anymetal.records").release();
  errors_module = nb::module_::import_("anymetal.errors").release();
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::object exception = to_python(error);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  });
}

}  // namespace anymetal::python
