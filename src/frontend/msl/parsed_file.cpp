#include "frontend/msl/parsed_file.h"

#include <clang/AST/GlobalDecl.h>
#include <clang/CodeGen/ModuleBuilder.h>

#include "frontend/air/operations/intrinsics.h"
#include "frontend/lower/calls/function_pointers.h"
#include "frontend/lower/calls/link.h"
#include "frontend/lower/calls/recursion.h"
#include "frontend/lower/calls/tail_calls.h"
#include "frontend/lower/entry.h"
#include "frontend/lower/failure.h"
#include "frontend/lower/log_buffer.h"
#include "frontend/lower/loop_extents.h"
#include "frontend/lower/neutral_ir.h"
#include "frontend/lower/pointers/generic_pointers.h"
#include "frontend/lower/pointers/threadgroup_addresses.h"
#include "frontend/lower/specialize.h"
#include "frontend/msl/emit/air_labels.h"
#include "frontend/msl/emit/complete_loops.h"
#include "frontend/msl/emit/transparent.h"
#include "ir/contract.h"
#include "ir/marks.h"
#include "ir/module.h"
#include "ir/stages/calls.h"
#include "support/fail.h"

namespace anymetal::frontend {
namespace {

clang::GlobalDecl global_decl(const clang::Decl& decl) {
  if (const auto* constructor = llvm::dyn_cast<clang::CXXConstructorDecl>(&decl)) {
    return clang::GlobalDecl(constructor, clang::Ctor_Complete);
  }
  if (const auto* destructor = llvm::dyn_cast<clang::CXXDestructorDecl>(&decl)) {
    return clang::GlobalDecl(destructor, clang::Dtor_Complete);
  }
  const auto* variable = llvm::dyn_cast<clang::VarDecl>(&decl);
  return variable != nullptr ? clang::GlobalDecl(variable)
                             : clang::GlobalDecl(decl.getAsFunction());
}

void resolve_arguments(KernelInterface& interface,
                       llvm::function_ref<llvm::GlobalVariable*(const clang::VarDecl&)> variable_of,
                       Specializer& specializer) {
  for (Argument& argument : interface.all()) {
    for (const clang::VarDecl* condition : argument.conditions) {
      argument.is_enabled &= specializer.enables(*variable_of(*condition));
    }
    if (argument.index_constant != nullptr && argument.is_enabled) {
      argument.index() =
          specializer.value_of(*variable_of(*argument.index_constant), argument.parameter.location)
              .value_or(0);
    }
  }
  // As stdlib/metal_imageblocks reads them. A member that is turned off has no color's index.
  std::uint64_t colors = 0;
  for (Argument& color : llvm::reverse(interface.colors)) {
    colors = colors << 4 | (color.is_enabled ? color.index() : 15);
  }
  for (Argument& argument : interface.arguments) {
    argument.word = argument.word ? std::optional(colors) : std::nullopt;
  }
}

std::vector<EntryArgument> for_entry(const std::vector<Argument>& arguments) {
  return {arguments.begin(), arguments.end()};
}

bool has_name_among(llvm::StringRef name, const Type& type, const llvm::StringSet<>& names) {
  return names.contains(name) || llvm::any_of(type.fields, [&](const Field& field) {
           return has_name_among(field.name, field.type, names);
         });
}

void mark_coherent(llvm::Module& module, const Signature& signature,
                   const llvm::StringSet<>& names) {
  if (names.contains("")) {
    return;
  }
  llvm::LLVMContext& context = module.getContext();
  llvm::NamedMDNode* list = module.getOrInsertNamedMetadata(ir::kCoherentMark);
  for (const Parameter& parameter : signature.parameters) {
    if (names.contains(parameter.name)) {
      list->addOperand(llvm::MDNode::get(context, llvm::MDString::get(context, parameter.name)));
    }
  }
}

}  // namespace

// The IR for some definitions, and where each of them went.
struct ParsedFile::Generated {
  std::unique_ptr<llvm::Module> module;
  llvm::DenseMap<const clang::Decl*, llvm::WeakTrackingVH> values;

  template <typename Value>
  Value* find(const clang::Decl& decl) const {
    return llvm::dyn_cast_or_null<Value>(values.lookup(decl.getCanonicalDecl()));
  }
};

ParsedFile::ParsedFile(llvm::IntrusiveRefCntPtr<SourceFiles> files, const CompileOptions& options,
                       const Repairs& repairs)
    : session_(std::move(files), options), checker_(session_) {
  session_.parse(repairs);
  if (diagnostics().has_errors()) {
    return;
  }
  checker_.check_file();
  kernels_ = find_kernels(session_);
  constants_ = find_function_constants(session_);
  symbols_ = find_symbols(session_);
  for (const KernelDecl& kernel : kernels_) {
    // In an archive a mistake is the affair of its own function, which `emit` describes again.
    if (const clang::FunctionDecl* definition = kernel.function->getDefinition();
        definition != nullptr && !session_.is_archived()) {
      describe_kernel(session_, *definition);
    }
  }
}

// A code generator of its own sees only what this kernel needs, so the size of the file is no
// matter.
ParsedFile::Generated ParsedFile::generate(llvm::LLVMContext& context,
                                           const std::vector<clang::Decl*>& roots) {
  const std::vector<clang::Decl*> definitions = checker_.reachable_from(roots);
  if (diagnostics().has_errors()) {
    return Generated();
  }
  clang::CompilerInstance& compiler = session_.compiler();
  const std::unique_ptr<clang::CodeGenerator> generator =
      clang::CreateLLVMCodeGen(compiler, "kernel", context);
  generator->Initialize(compiler.getASTContext());
  const auto is_variable = llvm::IsaPred<clang::VarDecl>;
  std::vector<clang::Decl*> variables;
  llvm::copy_if(definitions, std::back_inserter(variables), is_variable);
  llvm::sort(variables, [&](const clang::Decl* a, const clang::Decl* b) {
    return compiler.getSourceManager().isBeforeInTranslationUnit(a->getLocation(),
                                                                 b->getLocation());
  });
  for (clang::Decl* decl : variables) {
    generator->HandleTopLevelDecl(clang::DeclGroupRef(decl));
  }
  for (clang::Decl* decl : definitions) {
    if (clang::FunctionDecl* function = decl->getAsFunction()) {
      complete_loops(*function);
    }
    // Clang finds a function that is defined inside a class by itself.
    if (!is_variable(decl) && !decl->getLexicalDeclContext()->isRecord()) {
      generator->HandleTopLevelDecl(clang::DeclGroupRef(decl));
    }
  }
  for (const clang::Decl* root : roots) {
    generator->GetAddrOfGlobal(global_decl(*root), false);
  }
  generator->HandleTranslationUnit(compiler.getASTContext());

  if (!diagnostics().has_errors()) {
    ensure(generator->GetModule() != nullptr, "Clang emitted no module");
    name_imports(session_, *generator);
  }

  Generated result;
  if (!diagnostics().has_errors()) {
    llvm::Module* module = generator->GetModule();
    for (const clang::Decl* decl :
         llvm::concat<clang::Decl* const>(roots, std::as_const(variables))) {
      result.values[decl->getCanonicalDecl()] =
          module->getNamedValue(generator->GetMangledName(global_decl(*decl)));
    }
    const bool has_labels = adapt_air_labels(*generator);
    result.module = generator->ReleaseModule();
    neutralize(*module);
    store_threadgroup_addresses(*module);
    inline_transparent_functions(*module);
    if (has_labels) {
      air::define_intrinsics(*module);
    }
    loop_tail_calls(*module);
  }
  return result;
}

Specializer::Constants ParsedFile::constants_in(const Generated& generated) const {
  Specializer::Constants used;
  for (const auto& [constant, decl] : constants_) {
    if (auto* variable = generated.find<llvm::GlobalVariable>(*decl)) {
      used[variable] = &constant;
    }
  }
  return used;
}

clang::Decl* ParsedFile::look_up(llvm::StringRef name) {
  clang::ASTContext& ast = session_.compiler().getASTContext();
  return ast.getTranslationUnitDecl()->lookup(&ast.Idents.get(name)).front();
}

std::string ParsedFile::emit_functions(llvm::ArrayRef<std::string> names) {
  std::vector<clang::Decl*> roots;
  for (const std::string& name : names) {
    roots.push_back(look_up(name));
  }
  llvm::LLVMContext context;
  const Generated generated = generate(context, roots);
  return generated.module != nullptr ? ir::to_bitcode(*generated.module) : "";
}

Object ParsedFile::emit_object(std::string_view name) {
  const auto kernel = std::ranges::find(kernels_, name, &KernelDecl::name);
  clang::Decl* root =
      kernel != kernels_.end() ? kernel->function : symbols_.definitions.lookup(name);
  ensure(root != nullptr, "a file is asked for a symbol that it does not define");
  llvm::LLVMContext context;
  const Generated generated = generate(context, {root});
  if (generated.module == nullptr) {
    return {};
  }
  apply_math_mode(*generated.module, session_.math());
  return make_object(*generated.module, constants_in(generated));
}

std::optional<ir::Kernel> ParsedFile::emit(const KernelDecl& kernel, const ConstantValues& values,
                                           MissingConstants missing, const Linkage& linkage) {
  Diagnostics& problems = diagnostics();
  session_.instantiate(*kernel.function);
  clang::FunctionDecl* definition = kernel.function->getDefinition();
  if (definition == nullptr && !problems.has_errors()) {
    problems.error(kernel.function->getLocation(), "this kernel is declared but never defined");
  }
  if (problems.has_errors()) {
    return std::nullopt;
  }
  KernelInterface interface = describe_kernel(session_, *definition);
  std::vector<clang::Decl*> roots = {definition};
  for (const Argument& argument : interface.all()) {
    llvm::append_range(roots, argument.conditions);
    roots.push_back(argument.index_constant);
  }
  std::erase(roots, nullptr);
  llvm::LLVMContext context;
  const Generated generated = generate(context, roots);
  if (generated.module == nullptr) {
    return std::nullopt;
  }
  llvm::Module& module = *generated.module;
  apply_math_mode(module, session_.math());
  Specializer::Constants used = constants_in(generated);
  link_objects(module, linkage.objects, used);
  std::vector<FunctionConstant> own;
  llvm::append_range(own, llvm::map_range(constants_, [](auto& decl) { return decl.constant; }));
  Signature signature{.name = kernel.name,
                      .constants = constants_read(used, own),
                      .max_threads_per_threadgroup = interface.max_threads_per_threadgroup,
                      .location = problems.resolve(definition->getLocation()),
                      .stage = interface.stage,
                      .has_early_fragment_tests = interface.has_early_fragment_tests,
                      .takes_imageblock = interface.takes_imageblock,
                      .imageblock_size = interface.imageblock_size};

  Specializer specializer(module, used, values, missing, problems);
  resolve_arguments(
      interface,
      [&](const clang::VarDecl& decl) { return generated.find<llvm::GlobalVariable>(decl); },
      specializer);
  lower_function_pointers(module, link_functions(module, linkage.functions, missing, problems),
                          problems);
  unroll_recursion(module);
  if (missing == MissingConstants::Undefined) {
    check_indices(interface, [](const Argument&) { return true; }, problems);
  }
  add_entry(*generated.find<llvm::Function>(*definition), for_entry(interface.arguments),
            for_entry(interface.results), signature);
  for (const char* name : {kFailName, kTileSizeName}) {
    if (module.getFunction(name) != nullptr && !problems.has_errors()) {
      link_needed(module, generate(context, {look_up(name)}).module);
    }
  }
  set_stage(module, signature.stage);
  internalize(module);
  specializer.finish();
  warn_of_recursion(module, problems);
  add_log_buffer(module, signature);
  check_calls(module, problems);
  if (problems.has_errors()) {
    return std::nullopt;
  }
  // What is linked may be written to a later standard. A fragment's stores must show their space.
  if (session_.version() >= kGenericVersion || !linkage.objects.empty() ||
      !linkage.functions.empty() || signature.stage == Stage::Fragment) {
    resolve_generic_pointers(module);
  }
  if (const std::optional<ir::Breach> breach = ir::breach_of_contract(module, ir::Writer::Clang);
      breach && !session_.is_archived()) {
    problems.report(Problem::Unsupported, breach->location, breach->what + " is not supported");
    return std::nullopt;
  }
  const auto& ordered = session_.token_facts().raster_ordered;
  if (signature.stage == Stage::Fragment && !ordered.contains("") &&
      llvm::none_of(signature.parameters, [&](const Parameter& parameter) {
        return has_name_among(parameter.name, parameter.type, ordered);
      })) {
    module.getOrInsertNamedMetadata(ir::kUnorderedMark);
  }
  mark_coherent(module, signature, session_.token_facts().coherent);
  gate_loop_exits(module);
  signature.static_threadgroup_memory = finish_variables(module);
  ir::verify(module, "the front end");
  ir::dump(module, kernel.name, "frontend");
  return ir::Kernel{std::move(signature), ir::to_bitcode(module)};
}

}  // namespace anymetal::frontend
