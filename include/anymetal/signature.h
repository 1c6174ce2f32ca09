#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/data_type.h"
#include "anymetal/finding.h"

namespace anymetal {

struct Field;

/// With Metal's values.
enum class TextureType {
  D1,
  D1Array,
  D2,
  D2Array,
  D2Multisample,
  Cube,
  CubeArray,
  D3,
  D2MultisampleArray,
  Buffer,
};

/// What MSL's type says of a texture.
struct TextureTraits {
  enum class Access { Sample, Read, Write, ReadWrite };

  TextureType type = TextureType::D2;
  Access access = Access::Sample;
  bool is_depth = false;
};

/// The layout of an MSL type.
struct Type {
  enum class Kind { Void, Scalar, Vector, Matrix, Array, Struct, Pointer, Texture, Sampler };

  Kind kind = Kind::Void;
  std::string name;  ///< As MSL spells it, such as "packed_float3".
  std::size_t size = 0;
  std::size_t alignment = 1;
  DataType scalar = DataType::UInt8;  ///< Of a scalar (atomics and enums too), vector or matrix.
  std::size_t length = 1;             ///< Elements of a vector or array; rows of a matrix.
  std::size_t columns = 1;            ///< Of a matrix.
  std::vector<Field> fields;          ///< Of a struct. An array has one: its first element.
  TextureTraits texture;              ///< Of a texture, whose components are `scalar`s.
};

struct Field {
  std::string name;
  std::size_t offset = 0;
  Type type;
  std::optional<std::uint32_t> id;  ///< From `[[id(n)]]`, counted from the start of its own struct.
};

enum class AddressSpace { Thread, Device, Constant, Threadgroup };

/// A kernel parameter that the host binds. Thread inputs are not listed.
struct Parameter {
  /// Each has indices of its own. Textures and samplers arrive as their ids in constant memory,
  /// and an array of them takes consecutive indices.
  enum class Kind { Buffer, Threadgroup, Texture, Sampler };

  std::string name;
  AddressSpace space = AddressSpace::Device;
  std::uint32_t index = 0;  ///< `[[buffer(n)]]`, or the like for its kind.
  Type type;                ///< What it points or refers to.
  bool is_reference = false;
  bool is_writable = false;
  SourceLocation location;
  Kind kind = Kind::Buffer;
};

struct FunctionConstant {
  std::string name;
  std::uint32_t index = 0;
  Type type;
};

/// A kernel becomes a tile function by the pipeline that it is put in.
enum class Stage { Kernel, Vertex, Fragment };

/// A value that a vertex or fragment function takes from the fixed functions, or gives them.
struct StageVariable {
  enum class Role {
    Varying,    ///< Matched between the stages by `link_name`.
    Attribute,  ///< `[[attribute(index)]]`.
    VertexId,
    InstanceId,
    BaseVertex,
    BaseInstance,
    AmplificationId,
    AmplificationCount,
    Position,
    PointSize,
    ClipDistance,
    Layer,
    Viewport,
    FrontFacing,
    PointCoord,
    PrimitiveId,
    Barycentric,
    SampleId,
    SampleMask,
    PostDepthCoverage,  ///< A `sample_mask` input with that attribute.
    Color,              ///< `[[color(index)]]`.
    SecondColor,        ///< The same with `index(1)`.
    Depth,
    Stencil,
    ImageblockData,  ///< The bytes from `index` on, in the sample's explicit imageblock.
  };
  enum class Interpolation { Perspective, Linear, Flat };
  enum class Sampling { Center, Centroid, Sample };

  std::string name;
  Role role = Role::Varying;
  std::uint32_t index = 0;  ///< Of Depth: 0 for `any`, 1 for `greater` and 2 for `less`.
  std::string link_name;    ///< From `[[user(name)]]`, else the member's name.
  Type type;
  Interpolation interpolation = Interpolation::Perspective;
  Sampling sampling = Sampling::Center;
  SourceLocation location;
};

/// What a host has to know to dispatch a kernel, once its function constants are set.
struct Signature {
  std::string name;
  /// In source order, without the optional ones that a function constant has turned off.
  std::vector<Parameter> parameters;
  /// The function constants that the kernel reads.
  std::vector<FunctionConstant> constants;
  /// From `[[max_total_threads_per_threadgroup(n)]]`; 0 when absent.
  std::uint32_t max_threads_per_threadgroup = 0;
  /// Bytes of the `threadgroup` variables that the kernel declares.
  std::size_t static_threadgroup_memory = 0;
  SourceLocation location;
  Stage stage = Stage::Kernel;
  std::vector<StageVariable> inputs;
  std::vector<StageVariable> outputs;
  bool has_early_fragment_tests = false;
  bool takes_imageblock = false;    ///< Whether a kernel has an `imageblock` parameter.
  std::size_t imageblock_size = 0;  ///< Bytes of a sample in an explicit imageblock.
};

}  // namespace anymetal
