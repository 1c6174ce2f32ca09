#include "frontend/air/operations/tensor_names.h"

#include <llvm/ADT/STLExtras.h>

namespace anymetal::frontend::air {
namespace {

using llvm::StringRef;

constexpr TensorForm kTensorForms[] = {{"get_descriptor_size", "ks"},
                                       {"init_strided", ".k...."},
                                       {"init_strided", ".k.....*"},
                                       {"slice", "..k.."},
                                       {"get_extent", ".k."},
                                       {"get_extent", ".k.."},
                                       {"get_stride", ".k."},
                                       {"get_stride", ".k.."},
                                       {"get_data_pointer", ".k._."},
                                       {"get_data_pointer", ".k.*"},
                                       {"load", ".k._"},
                                       {"store", ".k._."}};

// Of a tensor that the host binds. It has only the one plane.
constexpr TensorForm kHandleForms[] = {
    {"get_extent", ".k.*"}, {"get_stride", ".k.*"}, {"get_data_pointer", ".k..*"}};

constexpr TensorForm kOperandForms[] = {{"data_size", "oDlret"},
                                        {"num_elements", "oD*t"},
                                        {"get_element_pointer", "oX..lre"},
                                        {"get_element_index", "oX..lre"},
                                        {"get_coordinate", "oD_..ctlre"},
                                        {"init", "oD.lret"},
                                        {"is_valid_element", "oD_.lret"},
                                        {"load", "oD..hk*t"},
                                        {"store", "oD..h*t"},
                                        {"copy", "oDX..lre*t"},
                                        {"is_compatible_as_input", "*"}};

// Before cooperative inputs, in macOS 26.2, all of these were for destinations.
constexpr TensorForm kDestinationForms[] = {{"data_size", "D__et"},
                                            {"num_elements", "D*t"},
                                            {"get_element_pointer", "X..__e"},
                                            {"get_element_index", "X..__e"},
                                            {"get_coordinate", "D_..ct*"},
                                            {"init", "D.__et"},
                                            {"is_valid_element", "D_.*t"},
                                            {"load", "D..hk*t"},
                                            {"store", "D..h*t"},
                                            {"reduce_rows", "D....*"},
                                            {"reduce_columns", "D....*"},
                                            {"is_iterator_compatible", "*"}};

constexpr TensorForm kReductionForms[] = {{"data_size", "Dx__et"},
                                          {"num_elements", "D_x*t"},
                                          {"get_element_pointer", "X..__e"},
                                          {"get_element_index", "X..__e"},
                                          {"get_coordinate", "Dx_..ct*"},
                                          {"init", ".Dx__et"},
                                          {"is_valid_element", "D_x.*t"},
                                          {"map_index", "_D_Xxt.*"},
                                          {"load", "D..hxt*"},
                                          {"store", "D..hxt*"}};

constexpr TensorForm kConvolutionForms[] = {{"data_size", "de*t"},
                                            {"num_elements", "d*t"},
                                            {"elements", "..e_"},
                                            {"get_element_index", "_..e*"},
                                            {"get_coordinate", "d_._.c*t"},
                                            {"init", ".de*t"},
                                            {"is_valid_element", "d_.*t"},
                                            {"load", "d..hk*t"},
                                            {"store", "d..h*t"},
                                            {"copy", "..de*t"},
                                            {"move", "..de*t"},
                                            {"destory", "*"}};

constexpr StringRef kOperationPrefix = "__tensorops_impl_";

// What follows that prefix. A family without forms is that of `run`.
constexpr std::pair<StringRef, llvm::ArrayRef<TensorForm>> kFamilies[] = {
    {"matmul2d_op_cooperative_tensor_", kOperandForms},
    {"matmul2d_op_cooperative_destination_", kDestinationForms},
    {"matmul2d_op_cooperative_reduction_destination_", kReductionForms},
    {"conv2d_cooperative_destination_", kConvolutionForms},
    {"convolution2d_op_cooperative_destination_", kConvolutionForms},
    {"matmul2d_op_run_", {}},
    {"convolution2d_op_run_", {}}};

}  // namespace

std::optional<TensorName> parse_tensor_name(StringRef text) {
  TensorName name;
  if (text.consume_front("air.")) {
    const auto [head, tail] = text.split('.');
    name.verb = head == "get_descriptor_size_tensor" ? head.rsplit('_').first : head;
    name.is_of_handle = name.verb.consume_back("_global_tensor");
    name.forms = name.is_of_handle ? llvm::ArrayRef<TensorForm>(kHandleForms) : kTensorForms;
    while (name.verb.consume_back("_private_tensor") || name.verb.consume_back("_typed")) {
    }
    tail.split(name.words, '.', -1, false);
    return name;
  }
  text.consume_front(kOperationPrefix);
  name.is_operation = true;
  name.is_convolution = text.starts_with("conv");
  for (const auto& [prefix, forms] : kFamilies) {
    if (text.consume_front(prefix)) {
      name.forms = forms;
      text.consume_front("tensor_");
      const auto* form =
          llvm::find_if(forms, [&](const TensorForm& f) { return text.starts_with(f.verb); });
      name.verb = forms.empty() ? "run" : form != forms.end() ? form->verb : "";
      text.consume_front(name.verb);
      text.split(name.words, '_', -1, false);
      return name;
    }
  }
  return std::nullopt;
}

llvm::SmallVector<DescriptorArgument::Field> descriptor_fields(bool is_convolution) {
  if (!is_convolution) {
    return {{0, 32}, {4, 32}, {8, 32}, {12, 8}, {13, 8}, {14, 8}, {16, 32}};
  }
  llvm::SmallVector<DescriptorArgument::Field> fields;
  for (unsigned offset = 0; offset <= 72; offset += 4) {
    fields.push_back({offset, offset == 68 ? 8u : 32u});
  }
  return fields;
}

bool is_tensor_function(StringRef name) {
  return name.starts_with(kOperationPrefix) ||
         (name.consume_front("air.") && name.split('.').first.ends_with("_tensor"));
}

std::optional<DescriptorArgument> descriptor_argument(StringRef text) {
  const std::optional<TensorName> name = parse_tensor_name(text);
  if (!name) {
    return std::nullopt;
  }
  std::size_t position = name->forms.empty() ? 0 : StringRef::npos;
  for (const TensorForm& form : name->forms) {
    position = form.verb == name->verb ? form.roles.find('d') : position;
  }
  if (position == StringRef::npos) {
    return std::nullopt;
  }
  return DescriptorArgument{static_cast<unsigned>(position),
                            descriptor_fields(name->is_convolution)};
}

}  // namespace anymetal::frontend::air
