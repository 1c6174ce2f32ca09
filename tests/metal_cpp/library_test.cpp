#include <anymetal/anymetal.h>

#include <fstream>
#include <future>

#include "metal_cpp/fixture.h"

namespace {

using ::testing::HasSubstr;

TEST_F(MetalCpp, CompileErrorsComeBackAsErrors) {
  EXPECT_EQ(device_->newLibrary(text("kernel void k() {\n  nonsense;\n}"), nullptr, &error_),
            nullptr);
  EXPECT_THAT(message(error_), HasSubstr("program_source:2:3"));
  EXPECT_EQ(error_->code(), MTL::LibraryErrorCompileFailure);
  EXPECT_TRUE(error_->domain()->isEqualToString(text("MTLLibraryErrorDomain")));

  EXPECT_EQ(device_->newLibrary(text("/nowhere/a.metallib"), &error_), nullptr);
  EXPECT_EQ(error_->code(), MTL::LibraryErrorFileNotFound);
  EXPECT_EQ(library_->newFunction(text("ad")), nullptr);
  EXPECT_EQ(library_->functionNames()->count(), 4U);
}

TEST_F(MetalCpp, LibrariesComeFromWholeDataOnly) {
  const auto load = [&](std::string_view bytes) {
#ifdef ANYMETAL_NS_API
    auto* data = NS::Data::data(bytes.data(), bytes.size());
#else  // Apple's own headers take only dispatch's data.
    auto* data =
        dispatch_data_create(bytes.data(), bytes.size(), nullptr, DISPATCH_DATA_DESTRUCTOR_DEFAULT);
#endif
    return device_->newLibrary(data, &error_)->autorelease();
  };
  const ScratchFile scratch;
  anymetal::Program::compile(kSource).save(scratch.path);
  std::ifstream file(scratch.path);
  const std::string archive(std::istreambuf_iterator<char>(file), {});
  MTL::Buffer* x = buffer(counting(0));
  for (const std::string& whole : {archive, "MTLB" + archive + "ENDT"}) {
    for (std::size_t length = 0; length < whole.size(); ++length) {
      ASSERT_EQ(load(whole.substr(0, length)), nullptr) << length;
    }
    EXPECT_THAT(message(error_), HasSubstr("truncated"));
    library_ = load(whole);
    EXPECT_EQ(run([&](auto* encoder) { add(encoder, x, 100); }), "");
  }
  EXPECT_EQ(contents(x), counting(200));
  EXPECT_EQ(load(kSource), nullptr);
  EXPECT_THAT(message(error_), HasSubstr("not a library"));
}

TEST_F(MetalCpp, OptionsCarryMacros) {
  MTL::CompileOptions* options = MTL::CompileOptions::alloc()->init()->autorelease();
  options->setLanguageVersion(MTL::LanguageVersion3_1);
  options->setPreprocessorMacros(NS::Dictionary::dictionary(NS::Number::number(-5), text("STEP")));
  library_ =
      device_
          ->newLibrary(text("kernel void k(device int* x) { *x = STEP * __METAL_VERSION__; }"),
                       options, &error_)
          ->autorelease();
  MTL::Buffer* x = buffer(counting(0));
  EXPECT_EQ(run([&](auto* encoder) {
              encoder->setComputePipelineState(pipeline("k"));
              encoder->setBuffer(x, 8, 0);
              encoder->dispatchThreadgroups({1, 1, 1}, {1, 1, 1});
            }),
            "");
  EXPECT_EQ(contents(x)[2], -5 * 310);
}

TEST_F(MetalCpp, FunctionConstantsAreTypedAndUnknownOnesIgnored) {
  auto* values = MTL::FunctionConstantValues::alloc()->init()->autorelease();
  const int wide = 3;
  values->setConstantValue(&wide, MTL::DataTypeInt, 3);
  EXPECT_EQ(library_->newFunction(text("scale"), values, &error_), nullptr);
  EXPECT_THAT(message(error_), HasSubstr("'factor' is a short"));

  const short factor = -7;
  values->setConstantValue(&factor, MTL::DataTypeShort, 3);
  values->setConstantValue(&wide, MTL::DataTypeInt, 200);
  MTL::Function* function = library_->newFunction(text("scale"), values, &error_)->autorelease();
  MTL::Buffer* x = buffer(counting(1));
  EXPECT_EQ(run([&](auto* encoder) {
              encoder->setComputePipelineState(
                  device_->newComputePipelineState(function, &error_)->autorelease());
              encoder->setBuffer(x, 0, 0);
              encoder->dispatchThreads({kCount, 1, 1}, {64, 1, 1});
            }),
            "");
  EXPECT_EQ(contents(x).back(), -7 * 77);
  const auto* constant =
      function->functionConstantsDictionary()->object<MTL::FunctionConstant>(text("factor"));
  EXPECT_EQ(constant->index(), 3U);
  EXPECT_EQ(constant->type(), MTL::DataTypeShort);
}

TEST_F(MetalCpp, OnlyADispatchBuildsMachineCode) {
  const auto before = anymetal::counters().pipelines;
  EXPECT_EQ(pipeline("add")->maxTotalThreadsPerThreadgroup(), 1024U);
  EXPECT_EQ(anymetal::counters().pipelines, before);
  EXPECT_EQ(run([&](auto* encoder) { add(encoder, buffer(counting(1)), 2); }), "");
  EXPECT_EQ(anymetal::counters().pipelines, before + 1);
}

TEST_F(MetalCpp, ReflectionDescribesBindings) {
  const auto reflect = [&](const char* name) {
    MTL::ComputePipelineReflection* reflection = nullptr;
    device_
        ->newComputePipelineState(library_->newFunction(text(name))->autorelease(),
                                  MTL::PipelineOptionBufferTypeInfo, &reflection, &error_)
        ->release();
    return reflection->bindings();
  };
  const NS::Array* bindings = reflect("gather");
  const auto* inputs = bindings->object<MTL::BufferBinding>(1);
  EXPECT_STREQ(inputs->name()->utf8String(), "inputs");
  EXPECT_EQ(inputs->access(), MTL::BindingAccessReadOnly);
  EXPECT_EQ(inputs->bufferDataSize(), 32U);
  EXPECT_TRUE(inputs->bufferPointerType()->elementIsArgumentBuffer());
  EXPECT_FALSE(
      bindings->object<MTL::BufferBinding>(0)->bufferPointerType()->elementIsArgumentBuffer());
  MTL::StructType* type = inputs->bufferStructType();
  EXPECT_EQ(type->memberByName(text("direction"))->dataType(), MTL::DataTypeFloat3);
  EXPECT_EQ(type->memberByName(text("bias"))->offset(), 16U);
  EXPECT_EQ(type->memberByName(text("bias"))->arrayType()->arrayLength(), 2U);
  EXPECT_EQ(bindings->object<MTL::Binding>(2)->type(), MTL::BindingTypeThreadgroupMemory);
  EXPECT_TRUE(reflect("add")->object<MTL::Binding>(1)->isUsed());
  EXPECT_FALSE(reflect("add")->object<MTL::Binding>(2)->isUsed());
}

TEST_F(MetalCpp, CompilingGoesOnInTheBackground) {
  std::promise<std::string> done;
  MTL::ComputePipelineState* state = nullptr;
  auto* options = fresh<MTL::CompileOptions>();
  options->setMaxTotalThreadsPerThreadgroup(96);
  const short factor = 3;
  auto* values = fresh<MTL::FunctionConstantValues>();
  values->setConstantValue(&factor, MTL::DataTypeShort, 3);
  const auto with_pipeline = [&](MTL::ComputePipelineState* made,
                                 MTL::ComputePipelineReflection* reflection, NS::Error* /*error*/) {
    state = made->retain();
    done.set_value(reflection->arguments()->object<MTL::Argument>(0)->name()->utf8String());
  };
  const auto with_function = [&](MTL::Function* function, NS::Error* /*error*/) {
    device_->newComputePipelineState(function, MTL::PipelineOptionBindingInfo, with_pipeline);
  };
  device_->newLibrary(text(kSource), options, [&](MTL::Library* library, NS::Error* /*error*/) {
    library->newFunction(text("scale"), values, with_function);
  });
  options->setMaxTotalThreadsPerThreadgroup(32);
  EXPECT_EQ(done.get_future().get(), "x");
  EXPECT_EQ(state->autorelease()->maxTotalThreadsPerThreadgroup(), 96U);
  MTL::Buffer* x = buffer(counting(1));
  EXPECT_EQ(run([&](auto* encoder) {
              encoder->setComputePipelineState(state);
              encoder->setBuffer(x, 0, 0);
              encoder->dispatchThreads({kCount, 1, 1}, {96, 1, 1});
            }),
            "");
  EXPECT_EQ(contents(x).back(), 3 * 77);

  std::promise<std::string> failed;
  device_->newLibrary(text("nonsense;"), nullptr, [&](MTL::Library* library, NS::Error* error) {
    failed.set_value(library == nullptr ? message(error) : "");
  });
  EXPECT_THAT(failed.get_future().get(), HasSubstr("program_source:1:1"));
}

TEST_F(MetalCpp, APipelineMayRequireAShapeOfThreadgroup) {
  auto* descriptor = fresh<MTL::ComputePipelineDescriptor>();
  descriptor->setComputeFunction(library_->newFunction(text("backwards"))->autorelease());
  descriptor->setRequiredThreadsPerThreadgroup({4, 2, 1});
  auto* state = device_->newComputePipelineState(descriptor, 0, nullptr, &error_)->autorelease();
  const auto dispatch = [&](MTL::Size threadgroup) {
    return run([&](auto* encoder) {
      encoder->setComputePipelineState(state);
      encoder->setBuffer(buffer(counting(0)), 64, 0);
      encoder->dispatchThreadgroups({1, 1, 1}, threadgroup);
    });
  };
  EXPECT_EQ(dispatch(state->requiredThreadsPerThreadgroup()), "");
  EXPECT_THAT(dispatch({8, 1, 1}), HasSubstr("requires threadgroups of 4x2x1"));
}

TEST_F(MetalCpp, DynamicLibrariesAreRefusedByName) {
  auto* options = fresh<MTL::CompileOptions>();
  options->setLibraryType(MTL::LibraryTypeDynamic);
  EXPECT_FALSE(device_->supportsDynamicLibraries());
  EXPECT_EQ(device_->newLibrary(text(kSource), options, &error_), nullptr);
  EXPECT_THAT(message(error_), HasSubstr("dynamic libraries are not supported"));
}

}  // namespace
