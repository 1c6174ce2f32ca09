#include "frontend/lower/entry.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "ir/kernel.h"
#include "ir/stage.h"
#include "ir/stages/hand_down.h"
#include "ir/usage.h"

namespace anymetal::frontend {
namespace {

constexpr llvm::Align kWordAlignment = llvm::Align::Constant<4>();

// Inlining keeps source locations only in a function that has some itself.
llvm::DILocation* give_location(llvm::Function& entry, const llvm::Function& kernel) {
  llvm::DISubprogram* like = kernel.getSubprogram();
  if (like == nullptr) {
    return nullptr;
  }
  llvm::DISubprogram* scope = llvm::MDNode::replaceWithDistinct(like->clone());
  scope->replaceRetainedNodes({});  // The variables stay the kernel's.
  entry.setSubprogram(scope);
  return llvm::DILocation::get(entry.getContext(), scope->getLine(), 1, scope);
}

// Of a scalar, a vector or an array of scalars.
DataType scalar_of(const Type& type) {
  return type.kind == Type::Kind::Array ? type.fields.front().type.scalar : type.scalar;
}

// A vector or a struct is an address to Clang; in AIR it is a value.
class Entry {
 public:
  Entry(llvm::Function& entry, llvm::Function& function)
      : entry_(entry),
        function_(function),
        builder_(llvm::BasicBlock::Create(entry.getContext(), "entry", &entry)),
        bound_(entry.arg_begin()),
        values_(function.arg_size()) {
    builder_.SetCurrentDebugLocation(give_location(entry, function));
  }

  void pass(const EntryArgument& argument) {
    const unsigned position = argument.position + (function_.hasStructRetAttr() ? 1 : 0);
    llvm::Value*& passed = values_[position];
    llvm::Type* type = function_.getArg(position)->getType();
    const Type& layout = argument.parameter.type;
    const bool is_pointer = argument.is_bindable() && !argument.is_copied;
    llvm::Value* place = nullptr;
    if (argument.member || (!is_pointer && type == builder_.getPtrTy())) {
      const Member member = argument.member.value_or(Member{0, layout.size, layout.alignment});
      if (passed == nullptr) {
        passed = new_variable(member, argument.member ? "arguments" : argument.parameter.name);
      }
      place = at(passed, member.offset);
    }
    if (argument.word) {
      builder_.CreateStore(builder_.getInt64(*argument.word), place);
    } else if (!argument.is_enabled && !argument.input) {
      if (place == nullptr) {
        passed = llvm::Constant::getNullValue(type);
      } else {
        const std::size_t size = is_pointer ? sizeof(std::uint64_t) : layout.size;
        builder_.CreateMemSet(place, builder_.getInt8(0), size, llvm::Align());
      }
    } else if (llvm::Value* value = argument.is_bindable() ? take_bound(argument, type, place)
                                                           : take_input(argument, type, place);
               place == nullptr) {
      passed = value;
    }
  }

  void call(llvm::ArrayRef<EntryArgument> results) {
    // What is left is the result, and structs that have no members.
    for (const llvm::Argument& parameter : function_.args()) {
      llvm::Value*& passed = values_[parameter.getArgNo()];
      if (passed == nullptr) {
        llvm::Type* result = parameter.getParamStructRetType();
        passed = new_variable(
            {.struct_size = result ? entry_.getDataLayout().getTypeAllocSize(result) : 1U,
             .struct_alignment = parameter.getParamAlign().valueOrOne().value()},
            "result");
      }
    }
    for (const EntryArgument& result : results) {
      clear_if_optional(result);
    }
    llvm::Value* value = builder_.CreateCall(&function_, values_);
    unsigned word = 0;
    for (const EntryArgument& result : results) {
      if (result.is_enabled && result.variable) {
        give(result, value, at(entry_.getArg(entry_.arg_size() - 1), 4 * word));
        word += ir::words_of(*result.variable);
      }
    }
    builder_.CreateRetVoid();
  }

 private:
  llvm::Value* new_variable(const Member& layout, llvm::StringRef name) {
    llvm::BasicBlock* block = builder_.GetInsertBlock();
    llvm::AllocaInst* variable =
        llvm::IRBuilder<>(block, block->begin())
            .CreateAlloca(llvm::ArrayType::get(builder_.getInt8Ty(), layout.struct_size), nullptr,
                          name);
    variable->setAlignment(llvm::Align(layout.struct_alignment));
    return variable;
  }

  llvm::Value* at(llvm::Value* start, std::uint64_t offset) {
    return builder_.CreateConstInBoundsGEP1_64(builder_.getInt8Ty(), start, offset);
  }

  // As it lies in memory.
  llvm::Type* type_of(DataType scalar) {
    return scalar == DataType::Float32   ? builder_.getFloatTy()
           : scalar == DataType::Float16 ? builder_.getHalfTy()
                                         : builder_.getIntNTy(8 * size_of(scalar));
  }

  llvm::Type* word_type(DataType scalar) {
    return is_floating_point(scalar) ? builder_.getFloatTy() : builder_.getInt32Ty();
  }

  llvm::Value* resize(llvm::Value* value, llvm::Type* type, DataType scalar) {
    return type->isFloatingPointTy() ? builder_.CreateFPCast(value, type)
                                     : builder_.CreateIntCast(value, type, is_signed(scalar));
  }

  // Both of these store the argument at `place` if there is one, and else return it.
  llvm::Value* take_bound(const EntryArgument& argument, llvm::Type* passed, llvm::Value* place) {
    llvm::Value* bound = bound_++;
    bound->setName(argument.parameter.name);
    const Type& type = argument.parameter.type;
    if (!argument.is_copied) {
      return place != nullptr ? builder_.CreateStore(bound, place) : bound;
    }
    const llvm::Align alignment(type.alignment);
    if (place == nullptr) {
      return builder_.CreateAlignedLoad(passed, bound, alignment);
    }
    return builder_.CreateMemCpy(place, alignment, bound, alignment, type.size);
  }

  llvm::Value* take_input(const EntryArgument& argument, llvm::Type* passed, llvm::Value* place) {
    const Type& type = argument.parameter.type;
    llvm::Value* words = nullptr;
    if (argument.variable && argument.is_enabled) {
      words = at(entry_.getArg(entry_.arg_size() - 2), 4 * next_word_);
      next_word_ += ir::words_of(*argument.variable);
      if (argument.variable->role == StageVariable::Role::ImageblockData) {
        return builder_.CreateMemCpy(place, llvm::Align(), words, kWordAlignment, type.size);
      }
    }
    llvm::Type* element = place != nullptr ? type_of(type.scalar) : passed->getScalarType();
    llvm::Value* value = llvm::PoisonValue::get(passed);
    for (unsigned i = 0; i < (place != nullptr ? type.size / size_of(type.scalar) : type.length);
         ++i) {
      llvm::Value* part = i < type.length
                              ? resize(component(argument, words, i), element, type.scalar)
                              : llvm::Constant::getNullValue(element);
      if (place != nullptr) {
        builder_.CreateStore(part, at(place, i * size_of(type.scalar)));
      } else {
        value = passed->isVectorTy() ? builder_.CreateInsertElement(value, part, i) : part;
      }
    }
    return value;
  }

  llvm::Value* component(const EntryArgument& argument, llvm::Value* words, unsigned i) {
    if (words == nullptr) {
      return emit_input(builder_, *argument.input, i);
    }
    const DataType scalar = argument.variable->type.scalar;
    llvm::Value* word = builder_.CreateLoad(word_type(scalar), at(words, 4 * i));
    if (argument.input) {
      // A fragment's place in its tile follows from its position.
      llvm::Value* pixel = builder_.CreateFPToUI(word, builder_.getInt32Ty());
      return builder_.CreateURem(pixel, emit_input(builder_, ThreadInput::PixelsPerTile, i));
    }
    return scalar == DataType::Bool ? builder_.CreateIsNotNull(word) : word;
  }

  // A function may leave out a varying that nothing reads, and an imageblock has padding. Both go
  // to memory all the same, where `sanitize` would report them.
  void clear_if_optional(const EntryArgument& result) {
    using enum StageVariable::Role;
    if (result.member && result.variable &&
        (result.variable->role == Varying || result.variable->role == ImageblockData)) {
      builder_.CreateMemSet(at(values_.front(), result.member->offset), builder_.getInt8(0),
                            result.parameter.type.size, llvm::Align());
    }
  }

  void give(const EntryArgument& result, llvm::Value* value, llvm::Value* words) {
    const Type& type = result.parameter.type;
    llvm::Value* place = nullptr;
    if (function_.hasStructRetAttr()) {
      place = at(values_.front(), result.member.value_or(Member()).offset);
    } else if (value->getType()->isStructTy()) {
      value = builder_.CreateExtractValue(value, result.position);
    }
    if (result.variable->role == StageVariable::Role::ImageblockData) {
      builder_.CreateMemCpy(words, kWordAlignment, place, llvm::Align(), type.size);
      return;
    }
    const DataType scalar = scalar_of(type);
    for (unsigned i = 0; i < type.length; ++i) {
      llvm::Value* part = place != nullptr
                              ? builder_.CreateLoad(type_of(scalar), at(place, i * size_of(scalar)))
                          : value->getType()->isVectorTy() ? builder_.CreateExtractElement(value, i)
                          : value->getType()->isArrayTy()  ? builder_.CreateExtractValue(value, i)
                                                           : value;
      builder_.CreateStore(resize(part, word_type(scalar), scalar), at(words, 4 * i));
    }
  }

  llvm::Function& entry_;
  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  llvm::Argument* bound_;  ///< The next parameter of the entry.
  unsigned next_word_ = 0;
  std::vector<llvm::Value*> values_;
};

}  // namespace

void pass_by_id(EntryArgument& argument, Type type) {
  using enum TextureTraits::Access;
  const Type* element = &type;
  while (element->kind == Type::Kind::Array) {
    element = &element->fields.front().type;
  }
  Parameter& parameter = argument.parameter;
  parameter.kind =
      element->kind == Type::Kind::Texture ? Parameter::Kind::Texture : Parameter::Kind::Sampler;
  parameter.space = AddressSpace::Constant;
  parameter.is_reference = true;
  parameter.is_writable = element->texture.access == Write || element->texture.access == ReadWrite;
  parameter.type = std::move(type);
  argument.is_copied = true;
}

void add_entry(llvm::Function& function, llvm::ArrayRef<EntryArgument> arguments,
               llvm::ArrayRef<EntryArgument> results, Signature& signature) {
  llvm::LLVMContext& context = function.getContext();
  std::vector<llvm::Type*> pointers;
  for (const EntryArgument& argument : arguments) {
    if (argument.is_enabled && argument.variable) {
      signature.inputs.push_back(*argument.variable);
    } else if (argument.is_enabled && argument.is_bindable()) {
      signature.parameters.push_back(argument.parameter);
      pointers.push_back(
          llvm::PointerType::get(context, static_cast<unsigned>(argument.parameter.space)));
    }
  }
  for (const EntryArgument& result : results) {
    if (result.is_enabled && result.variable) {
      signature.outputs.push_back(*result.variable);
    }
  }
  if (signature.stage != Stage::Kernel) {
    pointers.insert(pointers.end(), 2, llvm::PointerType::get(context, ir::kThreadSpace));
  }
  llvm::Function* entry = llvm::Function::Create(
      llvm::FunctionType::get(llvm::Type::getVoidTy(context), pointers, false),
      llvm::Function::ExternalLinkage, ir::kEntryName, function.getParent());
  entry->setConvergent();
  entry->setDoesNotThrow();
  Entry body(*entry, function);
  for (const EntryArgument& argument : arguments) {
    body.pass(argument);
    if (argument.is_enabled && argument.input == ThreadInput::ThreadsPerThreadgroup) {
      entry->addFnAttr(ir::kThreadgroupAxes, std::to_string(argument.parameter.type.length));
    }
  }
  body.call(results);
}

void set_stage(llvm::Module& module, Stage stage) {
  if (llvm::Function* question = module.getFunction("__am_is_fragment")) {
    for (llvm::CallInst* call : ir::direct_calls_of(*question)) {
      call->replaceAllUsesWith(
          llvm::ConstantInt::getBool(module.getContext(), stage == Stage::Fragment));
      call->eraseFromParent();
    }
  }
}

}  // namespace anymetal::frontend
