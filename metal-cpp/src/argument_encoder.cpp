#include "objects.h"
#include "support/fail.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::ArgumentEncoder> final : MTL::ArgumentEncoder {
  explicit Impl(Type type) : type(std::move(type)) { number(this->type, 0); }

  // Each element of an array, and each member of a nested struct, has an index of its own.
  void number(const Type& part, std::size_t offset) {
    if (part.kind == Type::Kind::Struct || part.kind == Type::Kind::Array) {
      for (std::size_t i = 0; i < (part.kind == Type::Kind::Array ? part.length : 1); ++i) {
        for (const Field& field : part.fields) {
          number(field.type, offset + field.offset + i * field.type.size);
        }
      }
    } else {
      members.emplace_back(offset, part.kind == Type::Kind::Pointer);
    }
  }

  std::byte* member(std::size_t index, bool is_pointer) const {
    if (!target) {
      fail("call setArgumentBuffer before encoding arguments");
    }
    if (index >= members.size() || members[index].second != is_pointer) {
      fail("struct {} has no {} at index {}", type.name, is_pointer ? "pointer" : "value", index);
    }
    return target.contents().data() + members[index].first;
  }

  Type type;
  std::vector<std::pair<std::size_t, bool>> members;  ///< Offsets, and whether each is a pointer.
  Buffer target;
};

}  // namespace anymetal::metal_cpp

namespace MTL {

using namespace anymetal::metal_cpp;

ArgumentEncoder* Function::newArgumentEncoder(NS::UInteger bufferIndex) {
  return or_error(nullptr, [&] {
    const anymetal::Kernel kernel = impl(this).kernel();
    for (const anymetal::Parameter& parameter : kernel.signature().parameters) {
      if (parameter.index == bufferIndex &&
          parameter.space != anymetal::AddressSpace::Threadgroup) {
        return make<ArgumentEncoder>(device(), parameter.type);
      }
    }
    anymetal::fail("kernel '{}' has no parameter at [[buffer({})]]", kernel.name(), bufferIndex);
  });
}

NS::UInteger ArgumentEncoder::encodedLength() const { return impl(this).type.size; }

NS::UInteger ArgumentEncoder::alignment() const { return impl(this).type.alignment; }

void ArgumentEncoder::setArgumentBuffer(const Buffer* buffer, NS::UInteger offset,
                                        NS::UInteger arrayElement) {
  impl(this).target = or_error(nullptr, [&] {
    return view_of(buffer, offset + arrayElement * encodedLength(), encodedLength());
  });
}

void ArgumentEncoder::setBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index) {
  or_error(nullptr, [&] {
    const std::uint64_t address = buffer != nullptr ? view_of(buffer, offset).address() : 0;
    return std::memcpy(impl(this).member(index, true), &address, sizeof(address));
  });
}

void* ArgumentEncoder::constantData(NS::UInteger index) {
  return or_error(nullptr, [&] { return impl(this).member(index, false); });
}

}  // namespace MTL
