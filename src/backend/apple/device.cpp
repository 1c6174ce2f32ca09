// Apple's metal-cpp defines its selectors in the one file that asks for them.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION

#include <unistd.h>

#include "backend/apple/memory.h"
#include "backend/apple/pipeline.h"
#include "backend/apple/render_pipeline.h"
#include "backend/apple/stream.h"
#include "backend/apple/texture.h"
#include "backend/backend.h"
#include "frontend/paste_includes.h"
#include "support/fail.h"

namespace anymetal::backend::apple {
namespace {

// So that a kernel that runs a little past a buffer meets no other.
constexpr std::size_t kPadding = 1024;

// Metal compiles for itself, from one string. Our front end's part is the signature.
class SourceCompiler final : public Compiler {
 public:
  std::string target() const override { return "Metal source"; }

  std::string compile(const Program& program, Variant /*variant*/) const override {
    // A library of Apple's own goes to Metal as it is.
    return program.source->library != nullptr
               ? ""
               : frontend::paste_includes(*program.source, program.options);
  }
};

MTL::ResourceOptions options_of(Storage storage) {
  switch (storage) {
    case Storage::Private:
      return MTL::ResourceStorageModePrivate;
    case Storage::Managed:
      return MTL::ResourceStorageModeManaged;
    case Storage::Shared:
      break;
  }
  return MTL::ResourceStorageModeShared;
}

// A program without a window server has no default device, but may still have a GPU.
NS::SharedPtr<MTL::Device> first_gpu() {
  const auto pool = scoped_pool();
  const auto all = NS::TransferPtr(MTL::CopyAllDevices());
  return all && all->count() > 0 ? NS::RetainPtr(all->object<MTL::Device>(0))
                                 : NS::TransferPtr(MTL::CreateSystemDefaultDevice());
}

// Earlier GPUs run Metal 4 too, but have no matrix units for `matmul2d` to use. Only half is listed
// because not every release of Metal 4 takes bfloat.
std::vector<MatmulTile> matmul_tiles(MTL::Device& gpu) {
  // By number, since an older metal-cpp lacks the names.
  constexpr NS::Integer kApple10 = 1010;
  constexpr NS::Integer kMetal4 = 5002;
  if (!gpu.supportsFamily(static_cast<MTL::GPUFamily>(kApple10)) ||
      !gpu.supportsFamily(static_cast<MTL::GPUFamily>(kMetal4))) {
    return {};
  }
  return {{.type = DataType::Float16, .rows = 64, .columns = 64, .simdgroups = 4}};
}

class MetalDevice final : public Device, public Graphics {
 public:
  DeviceInfo info() const override {
    const auto pool = scoped_pool();
    return {.name = "apple",
            .description = gpu_->name()->utf8String(),
            .memory = static_cast<std::size_t>(gpu_->recommendedMaxWorkingSetSize()),
            .unified_memory = gpu_->hasUnifiedMemory(),
            .limits = {.threads_per_threadgroup =
                           static_cast<std::uint32_t>(gpu_->maxThreadsPerThreadgroup().width),
                       .threadgroup_memory = gpu_->maxThreadgroupMemoryLength()},
            .matmul_tiles = matmul_tiles(*gpu_.get()),
            .many_registers = false,
            .apple_gpu = true};
  }

  bool is_asynchronous() const override { return true; }

  const Compiler& compiler() const override { return compiler_; }

  std::unique_ptr<Pipeline> load(const Program& program, const std::string& code) override {
    return pipelines_.build(program, code);
  }

  std::unique_ptr<Memory> allocate(std::size_t length, Storage storage) override {
    const auto pool = scoped_pool();
    const std::size_t longest = gpu_->maxBufferLength();
    auto buffer =
        NS::TransferPtr(length <= longest ? gpu_->newBuffer(std::min(length + kPadding, longest),
                                                            options_of(storage))
                                          : nullptr);
    if (!buffer) {
      fail<LimitError>("out of memory: Metal cannot allocate {} bytes; its longest buffer has {}",
                       length, longest);
    }
    return std::make_unique<MetalMemory>(residents_, std::move(buffer));
  }

  // Metal borrows whole pages.
  std::unique_ptr<Memory> wrap(void* data, std::size_t length) override {
    const auto pool = scoped_pool();
    const std::size_t page = sysconf(_SC_PAGESIZE);
    const std::size_t start = reinterpret_cast<std::uintptr_t>(data) % page;
    auto buffer = NS::TransferPtr(gpu_->newBuffer(static_cast<std::byte*>(data) - start,
                                                  (start + length + page - 1) / page * page,
                                                  MTL::ResourceStorageModeShared, nullptr));
    return buffer ? std::make_unique<MetalMemory>(residents_, std::move(buffer), start) : nullptr;
  }

  std::unique_ptr<Stream> stream() override {
    return make_stream(*gpu_.get(), {residents_, states_});
  }

  std::unique_ptr<NativeTexture> texture(const TextureDescriptor& descriptor) override {
    const auto pool = scoped_pool();
    return adopt(new_texture(*gpu_.get(), descriptor), descriptor);
  }

  std::unique_ptr<NativeTexture> texture(const TextureDescriptor& descriptor, const View& texels,
                                         std::size_t row) override {
    const auto pool = scoped_pool();
    return adopt(new_texture(*gpu_.get(), descriptor, texels, row), descriptor);
  }

  std::uint64_t sampler_id(const Sampler& sampler) override { return states_->id_of(sampler); }

  std::unique_ptr<NativeRenderPipeline> render_pipeline(const RenderPrograms& programs) override {
    const auto pool = scoped_pool();
    const auto function_of = [&](const Program* program) {
      return program != nullptr
                 ? pipelines_.function_of(*program, compiler_.compile(*program, kGeneric))
                 : MetalFunction();
    };
    return std::make_unique<MetalRenderPipeline>(
        *gpu_.get(), programs, function_of(programs.vertex), function_of(programs.pixel));
  }

 private:
  std::unique_ptr<NativeTexture> adopt(NS::SharedPtr<MTL::Texture> texture,
                                       const TextureDescriptor& descriptor) const {
    return std::make_unique<MetalTexture>(residents_, MetalTexture::Owner{std::move(texture)},
                                          descriptor, false);
  }

  NS::SharedPtr<MTL::Device> gpu_ = first_gpu();
  SourceCompiler compiler_;
  PipelineBuilder pipelines_{gpu_};
  std::shared_ptr<Residents> residents_ = std::make_shared<Residents>();
  std::shared_ptr<States> states_ = std::make_shared<States>(gpu_);
};

bool has_default_language() {
  if (__builtin_available(macOS 15, iOS 18, *)) {
    return true;
  }
  return false;
}

std::string unavailable() {
  if (!has_default_language()) {
    return "it needs macOS 15 or later, for Metal 3.2";
  }
  const auto gpu = first_gpu();
  if (!gpu) {
    return "Metal finds no GPU";
  }
  return gpu->supportsFamily(MTL::GPUFamilyMetal3) ? "" : "the GPU does not support Metal 3";
}

const Registration registration({
    .name = "apple",
    .speed = 200,
    .unavailable = unavailable,
    .open = [](const DeviceOptions&) -> std::unique_ptr<Device> {
      return std::make_unique<MetalDevice>();
    },
    .compiler = []() -> std::unique_ptr<Compiler> { return std::make_unique<SourceCompiler>(); },
});

}  // namespace
}  // namespace anymetal::backend::apple
