// Function handles and visible function tables.
#include <algorithm>

#include "metal/objects.h"
#include "support/fail.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::FunctionHandle> final : MTL::FunctionHandle {
  explicit Impl(const NS::String* name) : shown_name(keep(name)) {}

  NS::SharedPtr<NS::String> shown_name;
};

}  // namespace anymetal::metal_cpp

namespace MTL {

using namespace anymetal::metal_cpp;

NS::String* FunctionHandle::name() const {
  return is_nil(this) ? nullptr : impl(this).shown_name.get();
}

FunctionHandle* ComputePipelineState::functionHandle(const Function* function) {
  if (is_nil(this) || function == nullptr) {
    return nullptr;
  }
  const auto is_it = [&](const Linked& linked) {
    return !linked.is_private && linked.function->name()->isEqual(function->name());
  };
  return std::ranges::any_of(impl(this).linked, is_it)
             ? make<FunctionHandle>(device(), function->name())->autorelease()
             : nullptr;
}

VisibleFunctionTable* ComputePipelineState::newVisibleFunctionTable(
    const VisibleFunctionTableDescriptor* descriptor) {
  return validated(device(), [&]() -> VisibleFunctionTable* {
    const std::uint64_t count = descriptor->functionCount();
    if (count > UINT32_MAX) {
      anymetal::fail("a function table of {} entries is past what a kernel can index", count);
    }
    const auto words = NS::TransferPtr(
        device()->newBuffer((1 + count) * sizeof(count), ResourceStorageModeShared));
    if (!words) {
      return nullptr;
    }
    impl(words.get()).held.write(std::as_bytes(std::span(&count, 1)));
    Impl<VisibleFunctionTable>* table =
        make<VisibleFunctionTable>(device(), impl(this).kernel, words);
    Builder::describe(*table, words->allocatedSize(), words->resourceOptions());
    return table;
  });
}

ResourceID VisibleFunctionTable::gpuResourceID() const {
  return {is_nil(this) ? 0 : impl(this).words->gpuAddress()};
}

void VisibleFunctionTable::setFunction(const FunctionHandle* function, NS::UInteger index) {
  validated(device(), [&] {
    const std::size_t count = impl(this).words->length() / sizeof(std::uint64_t) - 1;
    if (index >= count) {
      anymetal::fail("index {} is past the end of a function table of {} entries", index, count);
    }
    const std::uint64_t pointer =
        function != nullptr ? impl(this).kernel.function_pointer(text_of(function->name())) : 0;
    view_of(impl(this).words.get(), (1 + index) * sizeof(pointer))
        .write(std::as_bytes(std::span(&pointer, 1)));
  });
}

void VisibleFunctionTable::setFunctions(const FunctionHandle* const functions[], NS::Range range) {
  for (NS::UInteger i = 0; i < range.length; ++i) {
    setFunction(functions[i], range.location + i);
  }
}

void ComputeCommandEncoder::setVisibleFunctionTable(const VisibleFunctionTable* table,
                                                    NS::UInteger bufferIndex) {
  setBuffer(as_buffer(table), 0, bufferIndex);
}

void ComputeCommandEncoder::setVisibleFunctionTables(const VisibleFunctionTable* const tables[],
                                                     NS::Range range) {
  for (NS::UInteger i = 0; i < range.length; ++i) {
    setVisibleFunctionTable(tables[i], range.location + i);
  }
}

void ArgumentEncoder::setVisibleFunctionTable(const VisibleFunctionTable* table,
                                              NS::UInteger index) {
  setBuffer(as_buffer(table), 0, index);
}

void ArgumentEncoder::setVisibleFunctionTables(const VisibleFunctionTable* const tables[],
                                               NS::Range range) {
  for (NS::UInteger i = 0; i < range.length; ++i) {
    setVisibleFunctionTable(tables[i], range.location + i);
  }
}

}  // namespace MTL
