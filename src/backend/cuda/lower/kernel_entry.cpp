#include "backend/cuda/lower/kernel_entry.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "backend/cuda/passes/address_spaces.h"
#include "backend/cuda/tensor_map.h"
#include "ir/calls.h"
#include "ir/kernel.h"
#include "ir/passes/float_arithmetic.h"
#include "support/rounding.h"

namespace anymetal::backend::cuda {
namespace {

constexpr llvm::StringLiteral kTensorMaps = "tensor_maps.address";

// More than this has to be dynamic.
constexpr std::uint64_t kMostStaticSharedMemory = 48 * 1024;

llvm::Align alignment_of(const Slot& bytes) {
  return llvm::Align(bytes.size >= kWidestAccess ? kWidestAccess : sizeof(std::uint64_t));
}

// Profilers show the name; the prefix keeps it clear of PTX's own words.
std::string kernel_name(llvm::StringRef name) {
  std::string result = "am_";
  for (const char character : name) {
    result += llvm::isAlnum(character) ? character : '_';
  }
  return result;
}

void pass_by_value(llvm::Argument& argument, std::size_t size, llvm::Align alignment) {
  llvm::LLVMContext& context = argument.getContext();
  argument.addAttr(llvm::Attribute::getWithByValType(
      context, llvm::ArrayType::get(llvm::Type::getInt8Ty(context), size)));
  argument.addAttr(llvm::Attribute::getWithAlignment(context, alignment));
  argument.addAttr(llvm::Attribute::get(context, "nvvm.grid_constant"));
  argument.addAttr(llvm::Attribute::ReadOnly);
}

llvm::Function* declare_kernel(llvm::Module& module, const Signature& signature,
                               llvm::ArrayRef<Slot> slots) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::SmallVector<llvm::Type*> parameters = {types.getPtrTy()};
  for (const Slot& slot : slots) {
    if (slot.kind == Slot::Kind::Offset) {
      parameters.push_back(types.getInt32Ty());
    } else {
      parameters.push_back(types.getPtrTy(slot.kind == Slot::Kind::Address ? ir::kDeviceSpace : 0));
    }
  }
  llvm::Function* maps = module.getFunction(kTensorMaps);
  if (maps != nullptr) {
    parameters.push_back(types.getPtrTy());
  }
  auto* kernel =
      llvm::Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                             llvm::Function::ExternalLinkage, kernel_name(signature.name), module);
  kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
  kernel->setConvergent();
  kernel->setDoesNotThrow();
  pass_by_value(*kernel->getArg(0), sizeof(LaunchHeader), llvm::Align(kWidestAccess));
  for (const auto& [slot, argument] : llvm::zip(slots, llvm::drop_begin(kernel->args()))) {
    if (slot.kind == Slot::Kind::Bytes) {
      pass_by_value(argument, slot.size, alignment_of(slot));
    }
  }
  if (maps != nullptr) {
    llvm::Argument& last = *kernel->getArg(parameters.size() - 1);
    pass_by_value(last, sizeof(TensorMaps), llvm::Align::Of<TensorMaps>());
    for (llvm::User* call : llvm::make_early_inc_range(maps->users())) {
      call->replaceAllUsesWith(&last);
      llvm::cast<llvm::Instruction>(call)->eraseFromParent();
    }
  }
  return kernel;
}

bool tests_threadgroup_pointers_for_null(const llvm::Module& module) {
  const llvm::Value* null = llvm::ConstantPointerNull::get(
      llvm::PointerType::get(module.getContext(), ir::kThreadgroupSpace));
  return llvm::any_of(module, [&](const llvm::Function& function) {
    return llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& instruction) {
      return llvm::isa<llvm::ICmpInst>(instruction) &&
             llvm::is_contained(instruction.operand_values(), null);
    });
  });
}

// Returns how many bytes at the start of `dynamic` the variables take if they cannot be static.
std::uint64_t place_variables(llvm::Module& module, llvm::GlobalVariable& dynamic) {
  const llvm::DataLayout& layout = module.getDataLayout();
  llvm::SmallVector<std::pair<llvm::GlobalVariable*, std::uint64_t>> offsets;
  // Shared memory may start at address 0, where an object would pass for null.
  const bool keeps_start_free = tests_threadgroup_pointers_for_null(module);
  std::uint64_t size = keeps_start_free ? kThreadgroupAlignment : 0;
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == ir::kThreadgroupSpace && &variable != &dynamic) {
      variable.setName("variable");
      variable.setComdat(nullptr);
      size = llvm::alignTo(size, layout.getPreferredAlign(&variable));
      offsets.emplace_back(&variable, size);
      size += layout.getTypeAllocSize(variable.getValueType());
    }
  }
  if (size <= kMostStaticSharedMemory && !keeps_start_free) {
    return 0;
  }
  llvm::IRBuilder<> constants(module.getContext());
  for (const auto& [variable, offset] : offsets) {
    dynamic.setAlignment(
        std::max(dynamic.getAlign().valueOrOne(), variable->getAlign().valueOrOne()));
    variable->replaceAllUsesWith(constants.CreatePtrAdd(&dynamic, constants.getInt64(offset)));
  }
  return round_up(size, kThreadgroupAlignment);
}

}  // namespace

void align_objects(llvm::Function& entry, const Signature& signature, const Promises& promises) {
  for (const auto& [slot, argument] : llvm::zip(slots_of(signature, promises), entry.args())) {
    llvm::Align alignment(promises.is_aligned ? kWidestAccess : 1);
    if (slot.kind != Slot::Kind::Address) {
      alignment = slot.kind == Slot::Kind::Bytes ? alignment_of(slot) : llvm::Align(kWidestAccess);
    }
    if (slot.kind == Slot::Kind::Bytes) {
      entry.addDereferenceableParamAttr(argument.getArgNo(), slot.size);
    }
    argument.removeAttr(llvm::Attribute::Alignment);
    argument.addAttr(llvm::Attribute::getWithAlignment(entry.getContext(), alignment));
  }
  for (llvm::GlobalVariable& variable : entry.getParent()->globals()) {
    variable.setAlignment(std::max(variable.getAlign().valueOrOne(), llvm::Align(kWidestAccess)));
  }
}

llvm::Value* tensor_maps(llvm::IRBuilderBase& builder) {
  return builder.CreateCall(
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(kTensorMaps, builder.getPtrTy()));
}

llvm::LoadInst* header_field(llvm::IRBuilderBase& builder, std::size_t offset) {
  llvm::Value* header = builder.GetInsertBlock()->getParent()->getArg(0);
  return builder.CreateLoad(builder.getInt32Ty(), builder.CreateConstInBoundsGEP1_64(
                                                      builder.getInt8Ty(), header, offset));
}

bool is_in_parameters(const llvm::Value* pointer) {
  const auto* argument =
      llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(pointer, /*MaxLookup=*/0));
  return argument != nullptr && argument->hasByValAttr();
}

unsigned block_size(const Signature& signature, const Promises& promises) {
  if (promises.threadgroup) {
    return promises.threadgroup->volume();
  }
  const unsigned declared = signature.max_threads_per_threadgroup;
  return declared != 0 && declared < kMostThreads ? round_up(declared, kWarpSize) : kMostThreads;
}

KernelEntry build_kernel(llvm::Function& entry, const Signature& signature,
                         const Promises& promises) {
  llvm::Module& module = *entry.getParent();
  const std::vector<Slot> slots = slots_of(signature, promises);
  llvm::Function* kernel = declare_kernel(module, signature, slots);
  kernel->addFnAttr("nvvm.maxntid", std::to_string(block_size(signature, promises)));

  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "parameters", kernel));
  auto* dynamic =
      new llvm::GlobalVariable(module, llvm::ArrayType::get(builder.getInt8Ty(), 0), false,
                               llvm::GlobalValue::ExternalLinkage, nullptr, "dynamic", nullptr,
                               llvm::GlobalValue::NotThreadLocal, ir::kThreadgroupSpace);
  dynamic->setAlignment(llvm::Align(kThreadgroupAlignment));
  const std::uint64_t reserved = place_variables(module, *dynamic);

  llvm::SmallVector<unsigned> generic_spaces = {ir::kConstantSpace};
  for (const auto& [slot, parameter] : llvm::zip(slots, signature.parameters)) {
    if (slot.kind == Slot::Kind::Bytes && parameter.space == AddressSpace::Device) {
      generic_spaces.push_back(ir::kDeviceSpace);
    }
  }
  llvm::SmallVector<std::pair<llvm::Value*, llvm::Value*>> arguments;
  bool is_first_offset = true;
  for (const auto& [slot, old, passed] :
       llvm::zip(slots, entry.args(), llvm::drop_begin(kernel->args()))) {
    llvm::Value* pointer = &passed;
    if (slot.kind == Slot::Kind::Offset) {
      pointer = builder.CreatePtrAdd(
          dynamic, std::exchange(is_first_offset, false) ? builder.getInt32(reserved) : pointer);
    } else if (llvm::is_contained(generic_spaces, old.getType()->getPointerAddressSpace())) {
      pointer = builder.CreatePointerCast(pointer, builder.getPtrTy());
    }
    arguments.emplace_back(&old, pointer);
  }

  // The casts above name global memory and must keep doing so, so they join the body afterwards.
  llvm::BasicBlock* casts = builder.GetInsertBlock();
  casts->removeFromParent();
  kernel->splice(kernel->end(), &entry);
  make_generic(*kernel, generic_spaces, arguments);
  kernel->front().splice(kernel->front().begin(), casts);
  delete casts;
  entry.eraseFromParent();
  for (llvm::Function* function : ir::callees_first(*kernel)) {
    ir::declare_subnormals(*function);
    if (function != kernel) {
      function->setName("function");  // PTX does not take every name.
    }
  }
  return {kernel, reserved};
}

}  // namespace anymetal::backend::cuda
