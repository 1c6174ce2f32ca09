#pragma once

#include <cstddef>
#include <cstdint>

#include "Metal/Metal.hpp"

namespace MPS {

enum DataType : std::uint32_t {
  DataTypeInvalid = 0,
  DataTypeComplexBit = 0x01000000,
  DataTypeFloatBit = 0x10000000,
  DataTypeSignedBit = 0x20000000,
  DataTypeIntBit = DataTypeSignedBit,
  DataTypeNormalizedBit = 0x40000000,
  DataTypeAlternateEncodingBit = 0x80000000,
  DataTypeFloat16 = DataTypeFloatBit | 16,
  DataTypeFloat32 = DataTypeFloatBit | 32,
  DataTypeBFloat16 = DataTypeAlternateEncodingBit | DataTypeFloat16,
  DataTypeComplexFloat16 = DataTypeComplexBit | DataTypeFloatBit | 32,
  DataTypeComplexFloat32 = DataTypeComplexBit | DataTypeFloatBit | 64,
  DataTypeInt2 = DataTypeSignedBit | 2,
  DataTypeInt4 = DataTypeSignedBit | 4,
  DataTypeInt8 = DataTypeSignedBit | 8,
  DataTypeInt16 = DataTypeSignedBit | 16,
  DataTypeInt32 = DataTypeSignedBit | 32,
  DataTypeInt64 = DataTypeSignedBit | 64,
  DataTypeUInt2 = 2,
  DataTypeUInt4 = 4,
  DataTypeUInt8 = 8,
  DataTypeUInt16 = 16,
  DataTypeUInt32 = 32,
  DataTypeUInt64 = 64,
  DataTypeBool = DataTypeAlternateEncodingBit | 8,
  DataTypeUnorm1 = DataTypeNormalizedBit | 1,
  DataTypeUnorm8 = DataTypeNormalizedBit | 8,
};

/// There are no images, but programs name this beside their graphs.
enum ImageFeatureChannelFormat : NS::UInteger {
  ImageFeatureChannelFormatNone = 0,
  ImageFeatureChannelFormatUnorm8 = 1,
  ImageFeatureChannelFormatUnorm16 = 2,
  ImageFeatureChannelFormatFloat16 = 3,
  ImageFeatureChannelFormatFloat32 = 4,
};

using KernelOptions = NS::UInteger;
enum : NS::UInteger {
  KernelOptionsNone = 0,
  KernelOptionsSkipAPIValidation = 1,
  KernelOptionsAllowReducedPrecision = 2,
  KernelOptionsDisableInternalTiling = 4,
  KernelOptionsInsertDebugGroups = 8,
  KernelOptionsVerbose = 16,
};

using DeviceOptions = NS::UInteger;
enum : NS::UInteger {
  DeviceOptionsDefault = 0,
  DeviceOptionsLowPower = 1,
  DeviceOptionsSkipRemovable = 2,
};

inline bool SupportsMTLDevice(const MTL::Device* device) { return device != nullptr; }
inline MTL::Device* GetPreferredDevice(DeviceOptions /*options*/) {
  return MTL::CreateSystemDefaultDevice();
}
inline std::size_t DataTypeBitsCount(DataType type) { return type & 0xffff; }
inline std::size_t SizeofMPSDataType(DataType type) { return DataTypeBitsCount(type) / 8; }

/// An `MTL::CommandBuffer`, or an `MPS::CommandBuffer`.
using Commands = const NS::Object*;

namespace detail {

/// Its `copy` is of the object's own class.
class ANYMETAL_NS_API Cloneable : public NS::Object {
 public:
  virtual Cloneable* copy() const = 0;
};

/// A class that programs can make.
template <class Class, class Base = Cloneable>
class Concrete : public Base {
 public:
  static Class* alloc() { return new Class; }
  Cloneable* copy() const override { return new Class(static_cast<const Class&>(*this)); }

 private:
  friend Class;
  Concrete() = default;
  Concrete(const Concrete&) = default;
};

}  // namespace detail

/// Stands for a command buffer, which `commitAndContinue` replaces.
class ANYMETAL_NS_API CommandBuffer : public NS::Allocating<CommandBuffer> {
 public:
  CommandBuffer* init(Commands commands);
  CommandBuffer* initFromCommandQueue(MTL::CommandQueue* queue);

  /// What it was made with, or has gone on to.
  NS::Object* commandBuffer() const { return inner_.get(); }
  MTL::CommandBuffer* rootCommandBuffer() const;
  void commitAndContinue();
  /// Temporaries come from the device's pool, which needs no notice.
  void prefetchHeapForWorkloadSize(std::size_t /*bytes*/) {}

 private:
  NS::SharedPtr<NS::Object> inner_;
};

/// A kernel's properties count as they are when it is encoded.
class ANYMETAL_NS_API Kernel : public detail::Cloneable {
 public:
  Kernel* init(const MTL::Device* device);

  ANYMETAL_NS_READ_ONLY(MTL::Device*, device)
  ANYMETAL_NS_PROPERTY(KernelOptions, options, setOptions, KernelOptionsNone)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, label, setLabel)
};

}  // namespace MPS
