#include <algorithm>

#include "metal/objects.h"
#include "metal/textures/texture.h"
#include "support/fail.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::ArgumentEncoder> final : MTL::ArgumentEncoder {
  struct Member {
    std::size_t index;
    std::size_t offset;
    Type::Kind kind;  ///< Scalar for any plain value.
  };

  explicit Impl(Type type) : type(std::move(type)) { number(this->type, 0, 0); }

  /// Each element of an array, and each member of a nested struct, has an index of its own. Gives
  /// out those of this part from `first` on, and returns the next that is free.
  std::size_t number(const Type& part, std::size_t offset, std::size_t first) {
    std::size_t next = first;
    if (part.kind == Type::Kind::Scalar && part.name == "render_pipeline_state") {
      members.push_back({next++, offset, Type::Kind::Pointer});
    } else if (part.kind == Type::Kind::Array) {
      const Type& element = part.fields[0].type;
      for (std::size_t i = 0; i < part.length; ++i) {
        next = number(element, offset + i * element.size, next);
      }
    } else if (part.kind == Type::Kind::Struct) {
      for (const Field& field : part.fields) {
        if (field.id && first + *field.id < next) {
          fail(
              "'{}' of struct {} has [[id({})]], but ids must increase and the first free one is "
              "{}",
              field.name, part.name, *field.id, next - first);
        }
        next = number(field.type, offset + field.offset, field.id ? first + *field.id : next);
      }
    } else {
      members.push_back(
          {next++, offset, part.kind >= Type::Kind::Pointer ? part.kind : Type::Kind::Scalar});
    }
    return next;
  }

  std::byte* member(std::size_t index, Type::Kind kind) const {
    if (!target) {
      fail("call setArgumentBuffer before encoding arguments");
    }
    const auto found = std::ranges::lower_bound(members, index, {}, &Member::index);
    if (found == members.end() || found->index != index || found->kind != kind) {
      fail("struct {} has no {} at index {}", type.name,
           kind == Type::Kind::Pointer   ? "pointer"
           : kind == Type::Kind::Texture ? "texture"
           : kind == Type::Kind::Sampler ? "sampler"
                                         : "value",
           index);
    }
    return target.contents().data() + found->offset;
  }

  void put(std::uint64_t word, std::size_t index, Type::Kind kind) const {
    std::memcpy(member(index, kind), &word, sizeof(word));
  }

  Type type;
  std::vector<Member> members;
  Buffer target;
};

}  // namespace anymetal::metal_cpp

namespace MTL {

using namespace anymetal::metal_cpp;

namespace {

using anymetal::Type;

Type type_of(const ArgumentDescriptor* argument) {
  const DataType given = argument->dataType();
  const Type::Kind kind = given == DataTypePointer || given == DataTypeVisibleFunctionTable ||
                                  given == DataTypeRenderPipeline ||
                                  given == DataTypeIndirectCommandBuffer
                              ? Type::Kind::Pointer
                          : given == DataTypeTexture ? Type::Kind::Texture
                          : given == DataTypeSampler ? Type::Kind::Sampler
                                                     : Type::Kind::Scalar;
  const std::size_t size = kind != Type::Kind::Scalar ? sizeof(GPUAddress) : size_of(given);
  if (size == 0) {
    anymetal::fail(
        "the argument at index {} has data type {}, and only pointers, textures, samplers, scalars "
        "and vectors are "
        "supported",
        argument->index(), static_cast<NS::UInteger>(argument->dataType()));
  }
  Type element = {
      .kind = kind, .size = size, .alignment = std::max(size, argument->constantBlockAlignment())};
  if (argument->arrayLength() == 0) {
    return element;
  }
  return {.kind = Type::Kind::Array,
          .size = size * argument->arrayLength(),
          .alignment = element.alignment,
          .length = argument->arrayLength(),
          .fields = {{.type = element}}};
}

template <class Object>
void put_ids(ArgumentEncoder* encoder, const Object* const objects[], NS::Range range,
             Type::Kind kind) {
  validated(encoder->device(), [&] {
    for (NS::UInteger i = 0; i < range.length; ++i) {
      impl(encoder).put(objects[i]->gpuResourceID()._impl, range.location + i, kind);
    }
  });
}

}  // namespace

ArgumentEncoder* Device::newArgumentEncoder(const NS::Array* arguments) {
  return validated(this, [&] {
    Type all = {.kind = Type::Kind::Struct, .name = "of descriptors"};
    const auto align = [&](std::size_t to) { return all.size = (all.size + to - 1) / to * to; };
    for (NS::UInteger i = 0; i < arguments->count(); ++i) {
      const auto* argument = arguments->object<ArgumentDescriptor>(i);
      const Type type = type_of(argument);
      all.fields.push_back({.name = fmt::format("argument {}", i),
                            .offset = align(type.alignment),
                            .type = type,
                            .id = argument->index()});
      all.size += type.size;
      all.alignment = std::max(all.alignment, type.alignment);
    }
    align(all.alignment);
    return make<ArgumentEncoder>(this, all);
  });
}

ArgumentEncoder* Device::newArgumentEncoder(const BufferBinding* binding) {
  return validated(this, [&] {
    if (binding == nullptr) {
      anymetal::fail("an argument encoder needs a buffer binding, and this one is null");
    }
    return make<ArgumentEncoder>(this, impl(binding).pointee);
  });
}

ArgumentEncoder* Function::newArgumentEncoder(NS::UInteger bufferIndex) {
  return validated(device(), [&] {
    const anymetal::Kernel kernel = impl(this).kernel();
    for (const anymetal::Parameter& parameter : kernel.signature().parameters) {
      if (parameter.index == bufferIndex && parameter.kind == anymetal::Parameter::Kind::Buffer &&
          parameter.space != anymetal::AddressSpace::Threadgroup) {
        return make<ArgumentEncoder>(device(), parameter.type);
      }
    }
    anymetal::fail("{} '{}' has no parameter at [[buffer({})]]", noun_of(functionType()),
                   kernel.name(), bufferIndex);
  });
}

NS::UInteger ArgumentEncoder::encodedLength() const {
  return is_nil(this) ? 0 : impl(this).type.size;
}

NS::UInteger ArgumentEncoder::alignment() const {
  return is_nil(this) ? 0 : impl(this).type.alignment;
}

void ArgumentEncoder::setArgumentBuffer(const Buffer* buffer, NS::UInteger offset,
                                        NS::UInteger arrayElement) {
  validated(device(), [&] {
    impl(this).target = {};
    if (buffer != nullptr) {
      impl(this).target = view_of(buffer, offset + arrayElement * encodedLength(), encodedLength());
    }
  });
}

void ArgumentEncoder::setBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index) {
  validated(device(), [&] {
    const std::uint64_t address = buffer->gpuAddress();
    impl(this).put(buffer != nullptr ? address + view_of(buffer, offset).offset() : 0, index,
                   Type::Kind::Pointer);
  });
}

void ArgumentEncoder::setBuffers(const Buffer* const buffers[], const NS::UInteger offsets[],
                                 NS::Range range) {
  for (NS::UInteger i = 0; i < range.length; ++i) {
    setBuffer(buffers[i], offsets[i], range.location + i);
  }
}

void ArgumentEncoder::setTextures(const Texture* const textures[], NS::Range range) {
  put_ids(this, textures, range, Type::Kind::Texture);
}

void ArgumentEncoder::setSamplerStates(const SamplerState* const samplers[], NS::Range range) {
  put_ids(this, samplers, range, Type::Kind::Sampler);
}

void ArgumentEncoder::setIndirectCommandBuffers(const IndirectCommandBuffer* const buffers[],
                                                NS::Range range) {
  put_ids(this, buffers, range, Type::Kind::Pointer);
}

void ArgumentEncoder::setRenderPipelineStates(const RenderPipelineState* const states[],
                                              NS::Range range) {
  put_ids(this, states, range, Type::Kind::Pointer);
}

void* ArgumentEncoder::constantData(NS::UInteger index) {
  return validated(device(), [&] { return impl(this).member(index, Type::Kind::Scalar); });
}

}  // namespace MTL
