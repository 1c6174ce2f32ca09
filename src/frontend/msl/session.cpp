#include "frontend/msl/session.h"

#include <clang/Frontend/Utils.h>
#include <clang/Lex/HeaderSearchOptions.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <clang/Sema/Sema.h>
#include <clang/Serialization/ASTReader.h>
#include <clang/Serialization/ASTWriter.h>
#include <llvm/Support/Regex.h>

#include "frontend/limits.h"
#include "frontend/msl/fallback_names.h"
#include "frontend/msl/messages/wording.h"
#include "frontend/msl/source/descriptor_parameters.h"
#include "frontend/msl/source/lexing.h"
#include "frontend/msl/source/vocabulary.h"
#include "frontend/msl/target.h"
#include "support/debug_session.h"
#include "support/fail.h"

namespace anymetal::frontend {
namespace {

// None of these depends on the options, so one precompiled header serves all. The math mode is
// applied to the IR afterwards.
constexpr std::array kArguments = {
    // The language.
    "-triple=spir64-unknown-unknown", "-xc++", "-std=c++17", "-fdeclspec", "-fno-rtti",
    "-fno-threadsafe-statics", "-fc++-static-destructors=none", "-fno-builtin", "-nostdsysteminc",
    "-nobuiltininc", "-fconvergent-functions", "-ffloat16-excess-precision=none",
    "-fbfloat16-excess-precision=none", "-ffp-contract=on", "-fpch-instantiate-templates",

    // IR that is fit for optimising, but follows the source and assumes little.
    "-O2", "-disable-llvm-passes", "-relaxed-aliasing", "-disable-lifetime-markers",
    "-no-enable-noundef-analysis", "-fno-finite-loops", "-fno-strict-return",
    "-fno-strict-float-cast-overflow", "-debug-info-kind=line-tables-only", "-dwarf-version=4",
    "-fdebug-compilation-dir=.",
    // What is fine in MSL, or comes of our rewriting.
    "-Wno-duplicate-decl-specifier", "-Wno-error=c++11-narrowing", "-Wno-invalid-constexpr",
    "-Wno-c99-designator", "-Wno-c++20-extensions", "-Wno-ignored-attributes", "-Wno-gcc-compat",
    "-Wno-undefined-internal", "-Wno-undefined-inline", "-Wno-pragma-once-outside-header",
    "-Wno-builtin-macro-redefined", "-Wno-static-local-in-inline", "-Werror=vla",
    "-Wno-elaborated-enum-base", "-fspell-checking-limit=5"};

std::string definition(const std::string& name, const std::string& value) {
  static const llvm::Regex macro_name(R"(^[A-Za-z_][A-Za-z0-9_]*(\([A-Za-z0-9_, .]*\))?$)");
  if (!macro_name.match(name)) {
    fail<CompileError>("cannot define '{}': it is not the name of a macro", name);
  }
  // The value may not end its own line early, nor reach into the next.
  if (value.find_first_of(std::string_view("\n\r\0", 3)) != std::string::npos ||
      llvm::StringRef(value).rtrim().ends_with("\\")) {
    fail<CompileError>("cannot define '{}': its value must be a single line", name);
  }
  return fmt::format("#define {} {}\n", name, value);
}

std::string predefines_for(const CompileOptions& options, int version, bool is_archived) {
  std::string text = fmt::format(
      "# 1 \"<built-in>\" 3\n"
      "const bool __am_fast_functions = {}; const int __am_version = {}; {}\n"
      "#define __METAL__ 1\n"
      "#define __METAL_MACOS__ 1\n"
      "#define __METAL_VERSION__ {}\n",
      options.math_functions == MathFunctions::Fast, version,
      version >= 410 ? "namespace metal { using namespace __am::since_metal_4_1; }" : "", version);
  for (const std::string& name : feature_macros(version)) {
    // An archive's options hold those that its source saw, or else it saw only this one.
    if (!is_archived || name == "__HAVE_BFLOAT__") {
      text += definition(name, "1");
    }
  }
  if (version < kCpp17Version) {
    text += "#undef __cplusplus\n#define __cplusplus 201402L\n";
  }
  if (options.math_mode == MathMode::Fast) {
    text += "#define __FAST_MATH__ 1\n";
  }
  text += "# 1 \"<command line>\"\n";
  for (const auto& [name, value] : options.defines) {
    text += definition(name, value);
  }
  return text;
}

}  // namespace

Session::Session(llvm::IntrusiveRefCntPtr<SourceFiles> files, const CompileOptions& options)
    : files_(std::move(files)),
      version_(language_version(options.std)),
      later_names_(version_),
      predefines_(predefines_for(options, version_, is_archived())),
      diagnostics_(*files_, version_),
      math_(options.math_mode) {
  register_hooks();
  clang::DiagnosticOptions ignored_options;
  clang::DiagnosticsEngine ignored(clang::DiagnosticIDs::create(), ignored_options,
                                   new clang::IgnoringDiagConsumer);
  ensure(clang::CompilerInvocation::CreateFromArgs(compiler_.getInvocation(), kArguments, ignored),
         "Clang does not take the front end's arguments");
  compiler_.getDiagnosticOpts().ErrorLimit = kMaxErrors;
  compiler_.getLangOpts().InstantiationDepth = kMaxTemplateDepth;
  if (debug_session() != nullptr) {
    compiler_.getCodeGenOpts().setDebugInfo(llvm::codegenoptions::FullDebugInfo);
  }
  if (!files_->main_name().starts_with("./")) {
    compiler_.getCodeGenOpts().DebugPrefixMap.emplace_back("./", "");
  }
  clang::HeaderSearchOptions& search = compiler_.getHeaderSearchOpts();
  for (const std::filesystem::path& folder : options.include_dirs) {
    search.AddPath(folder.string(), clang::frontend::Angled, false, true);
  }
  search.AddPath(ir::kStdlibDir, clang::frontend::System, false, true);

  compiler_.setVirtualFileSystem(files_);
  compiler_.createDiagnostics(&diagnostics_, false);
  diagnostics_.attach(compiler_.getDiagnostics(),
                      [this](const Symptom& error) { return refusals_.explain(error); });
  ensure(compiler_.createTarget(), "Clang has no spir64 target");
  compiler_.setTarget(make_target(compiler_.getTarget()).get());
  compiler_.createFileManager();
  compiler_.createSourceManager();

  clang::SourceManager& sources = compiler_.getSourceManager();
  const clang::FileEntryRef main = compiler_.getFileManager().getVirtualFileRef(
      files_->main_name(), static_cast<off_t>(files_->main_text().size()), 0);
  sources.overrideFileContents(
      main, llvm::MemoryBuffer::getMemBuffer(files_->main_text(), files_->main_name()));
  sources.setMainFileID(sources.createFileID(main, {}, clang::SrcMgr::C_User));
}

Session::~Session() = default;

void Session::load_standard_library() {
  compiler_.createPreprocessor(clang::TU_Complete);
  compiler_.createASTContext();
  compiler_.createPCHExternalASTSource(kPrecompiledPath, clang::DisableValidationForModuleKind::All,
                                       false, nullptr, false);
  ensure(compiler_.getASTContext().getExternalSource() != nullptr,
         "the precompiled standard library cannot be read");
  compiler_.getPreprocessor().setPredefines(predefines_);
}

std::vector<clang::Decl*> Session::run_parser(clang::TranslationUnitKind kind,
                                              const Repairs& repairs) {
  clang::Preprocessor& preprocessor = compiler_.getPreprocessor();
  compiler_.createSema(kind, nullptr);
  name_types_as_msl(compiler_.getDiagnostics(), compiler_.getASTContext());
  // The parser installs the handlers of Clang's pragmas, so it must exist before any lexing.
  parser_ = std::make_unique<clang::Parser>(preprocessor, compiler_.getSema(), false);
  tokens_ = lex_file(preprocessor, diagnostics_, math_);
  if (compiler_.getDiagnostics().hasFatalErrorOccurred()) {
    return {};
  }
  refusals_.apply(repairs, preprocessor, diagnostics_, tokens_);
  apply_repairs(repairs, preprocessor, tokens_, version_);
  token_facts_ = filter_tokens(tokens_, preprocessor, diagnostics_, version_);
  // What the filter refuses could only add confusing errors.
  if (diagnostics_.has_errors()) {
    return {};
  }
  // Error recovery may step past the first end of file.
  tokens_.insert(tokens_.end(), kMaxBracketDepth, clang::Token(tokens_.back()));
  preprocessor.EnterTokenStream(tokens_, true, false);
  allow_descriptor_parameters(compiler_.getSema(), compiler_.getLangOpts());
  parser_->Initialize();
  look_up_fallback_names(compiler_.getSema());

  std::vector<clang::Decl*> decls;
  clang::Parser::DeclGroupPtrTy group;
  auto imports = clang::Sema::ModuleImportState::NotACXX20Module;
  while (!compiler_.getDiagnostics().hasFatalErrorOccurred() &&
         !parser_->ParseTopLevelDecl(group, imports)) {
    if (group) {
      llvm::append_range(decls, group.get());
    }
  }
  compiler_.getSema().TUScope = parser_->getCurScope();
  return decls;
}

void Session::parse(const Repairs& repairs) {
  load_standard_library();
  auto declarations = std::make_unique<Declarations>(diagnostics_);
  declarations_ = declarations.get();
  compiler_.setASTConsumer(std::move(declarations));
  declarations_->top_level = run_parser(clang::TU_Complete, repairs);
}

std::string Session::preprocess() {
  load_standard_library();
  clang::Preprocessor& preprocessor = compiler_.getPreprocessor();
  // The one line of declarations among the predefined macros is for the parser only.
  const std::size_t declaration = predefines_.find('\n') + 1;
  preprocessor.setPredefines(predefines_.insert(declaration, "//"));
  limit_preprocessor(preprocessor, diagnostics_);
  std::string text;
  llvm::raw_string_ostream stream(text);
  clang::PreprocessorOutputOptions format;
  format.ShowCPP = true;
  clang::DoPrintPreprocessedInput(preprocessor, &stream, format);
  return text;
}

std::string Session::precompile() {
  compiler_.createPreprocessor(clang::TU_Prefix);
  compiler_.createASTContext();
  clang::Preprocessor& preprocessor = compiler_.getPreprocessor();
  preprocessor.getBuiltinInfo().initializeBuiltins(preprocessor.getIdentifierTable(),
                                                   compiler_.getLangOpts());
  const auto buffer = std::make_shared<clang::PCHBuffer>();
  compiler_.setASTConsumer(std::make_unique<clang::PCHGenerator>(
      preprocessor, compiler_.getModuleCache(), kPrecompiledPath, "", buffer,
      compiler_.getCodeGenOpts(), llvm::ArrayRef<std::shared_ptr<clang::ModuleFileExtension>>(),
      /*AllowASTWithErrors=*/false, /*IncludeTimestamps=*/false));
  // Our headers, and only they, may declare `this` as a parameter.
  compiler_.getLangOpts().CPlusPlus23 = true;
  run_parser(clang::TU_Prefix, {});
  compiler_.getLangOpts().CPlusPlus23 = false;
  if (!diagnostics_.has_errors()) {
    compiler_.getASTConsumer().HandleTranslationUnit(compiler_.getASTContext());
  }
  return {buffer->Data.begin(), buffer->Data.end()};
}

void Session::instantiate(clang::FunctionDecl& function) {
  refusals_.finish();
  if (function.hasBody() ||
      function.getTemplateSpecializationKind() != clang::TSK_ExplicitInstantiationDeclaration) {
    return;
  }
  clang::Sema& sema = compiler_.getSema();
  const clang::SourceLocation requested = function.getPointOfInstantiation();
  declarations_->reset_budget();
  function.setTemplateSpecializationKind(clang::TSK_ExplicitInstantiationDefinition, requested);
  sema.InstantiateFunctionDefinition(requested, &function, /*Recursive=*/true,
                                     /*DefinitionRequired=*/true, /*AtEndOfTU=*/true);
  sema.PerformPendingInstantiations();
}

}  // namespace anymetal::frontend
