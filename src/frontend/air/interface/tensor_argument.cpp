#include "frontend/air/interface/tensor_argument.h"

#include <fmt/format.h>
#include <llvm/Support/Regex.h>

#include "frontend/air/interface/types.h"
#include "frontend/air/operations/tensor_calls.h"

namespace anymetal::frontend::air {

std::optional<Type> bound_tensor_type(std::string_view name) {
  static const llvm::Regex form(
      "^tensor<([^<>,]+), (d?)extents<[^<>,]+((, [^<>,]+)*)>(, tensor_handle)?>$");
  llvm::SmallVector<llvm::StringRef> parts;
  if (!form.match(name, &parts)) {
    return std::nullopt;
  }
  std::size_t rank = parts[3].count(',');
  if ((parts[2] == "d" && parts[3].substr(2).getAsInteger(10, rank)) || rank > kMaxTensorRank) {
    return std::nullopt;
  }
  const Type data = {.kind = Type::Kind::Pointer,
                     .name = parts[1].str() + "*",
                     .size = sizeof(std::uint64_t),
                     .alignment = sizeof(std::uint64_t),
                     .scalar = DataType::UInt64};
  const Type index = type_named("int").value_or(Type());
  const Type indices = {.kind = Type::Kind::Array,
                        .name = fmt::format("int[{}]", rank),
                        .size = rank * index.size,
                        .alignment = index.alignment,
                        .length = rank,
                        .fields = {{.type = index}}};
  const std::size_t room = kMaxTensorRank * index.size;
  return Type{.kind = Type::Kind::Struct,
              .name = fmt::format("metal::{}", name),
              .size = data.size + 2 * room,
              .alignment = data.alignment,
              .fields = {{.name = "data", .type = data},
                         {.name = "extents", .offset = data.size, .type = indices},
                         {.name = "strides", .offset = data.size + room, .type = indices}}};
}

}  // namespace anymetal::frontend::air
