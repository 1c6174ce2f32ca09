#pragma once

#include <string>
#include <vector>

#include "Metal/detail/resources.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum LanguageVersion : NS::UInteger {
  LanguageVersion1_1 = (1 << 16) + 1,
  LanguageVersion1_2,
  LanguageVersion2_0 = 2 << 16,
  LanguageVersion2_1,
  LanguageVersion2_2,
  LanguageVersion2_3,
  LanguageVersion2_4,
  LanguageVersion3_0 = 3 << 16,
  LanguageVersion3_1,
  LanguageVersion3_2,
  LanguageVersion4_0 = 4 << 16,
  LanguageVersion4_1,
};

enum MathMode : NS::Integer { MathModeSafe = 0, MathModeRelaxed = 1, MathModeFast = 2 };

enum MathFloatingPointFunctions : NS::Integer {
  MathFloatingPointFunctionsFast = 0,
  MathFloatingPointFunctionsPrecise = 1,
};

enum LibraryOptimizationLevel : NS::Integer {
  LibraryOptimizationLevelDefault = 0,
  LibraryOptimizationLevelSize = 1,
};

enum LibraryError : NS::UInteger {
  LibraryErrorUnsupported = 1,
  LibraryErrorInternal = 2,
  LibraryErrorCompileFailure = 3,
  LibraryErrorCompileWarning = 4,
  LibraryErrorFunctionNotFound = 5,
  LibraryErrorFileNotFound = 6,
};

enum LibraryType : NS::Integer { LibraryTypeExecutable = 0, LibraryTypeDynamic = 1 };

enum CompileSymbolVisibility : NS::Integer {
  CompileSymbolVisibilityDefault = 0,
  CompileSymbolVisibilityHidden = 1,
};

enum FunctionType : NS::UInteger {
  FunctionTypeVertex = 1,
  FunctionTypeFragment = 2,
  FunctionTypeKernel = 3,
  FunctionTypeVisible = 5,
  FunctionTypeIntersection = 6,
  FunctionTypeMesh = 7,
  FunctionTypeObject = 8,
};

using FunctionOptions = NS::UInteger;
enum : NS::UInteger { FunctionOptionNone = 0, FunctionOptionCompileToBinary = 1 };

inline NS::String* const LibraryErrorDomain = MTLSTR("MTLLibraryErrorDomain");

namespace detail {

/// That of the chip that `$ANYMETAL_GPU` names.
ANYMETAL_NS_API LanguageVersion default_language_version();

}  // namespace detail

class ANYMETAL_NS_API CompileOptions : public NS::Copying<CompileOptions> {
 public:
  /// From names to strings or numbers.
  ANYMETAL_NS_OBJECT_PROPERTY(NS::Dictionary, preprocessorMacros, setPreprocessorMacros)
  ANYMETAL_NS_PROPERTY(LanguageVersion, languageVersion, setLanguageVersion,
                       detail::default_language_version())
  ANYMETAL_NS_PROPERTY(MathMode, mathMode, setMathMode, MathModeFast)
  ANYMETAL_NS_PROPERTY(MathFloatingPointFunctions, mathFloatingPointFunctions,
                       setMathFloatingPointFunctions, MathFloatingPointFunctionsFast)
  ANYMETAL_NS_PROPERTY(LibraryOptimizationLevel, optimizationLevel, setOptimizationLevel,
                       LibraryOptimizationLevelDefault)
  ANYMETAL_NS_PROPERTY(bool, preserveInvariance, setPreserveInvariance, false)
  ANYMETAL_NS_PROPERTY(bool, enableLogging, setEnableLogging, false)
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxTotalThreadsPerThreadgroup,
                       setMaxTotalThreadsPerThreadgroup, 0)
  /// Zeros allow any.
  ANYMETAL_NS_PROPERTY(Size, requiredThreadsPerThreadgroup, setRequiredThreadsPerThreadgroup, 0, 0,
                       0)
  /// A dynamic library is refused, and only that would read the three properties below.
  ANYMETAL_NS_PROPERTY(LibraryType, libraryType, setLibraryType, LibraryTypeExecutable)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, installName, setInstallName)
  ANYMETAL_NS_PROPERTY(CompileSymbolVisibility, compileSymbolVisibility, setCompileSymbolVisibility,
                       CompileSymbolVisibilityDefault)
  ANYMETAL_NS_PROPERTY(bool, allowReferencingUndefinedSymbols, setAllowReferencingUndefinedSymbols,
                       false)

  bool fastMathEnabled() const { return mathMode() != MathModeSafe; }
  void setFastMathEnabled(bool enabled) {
    setMathMode(enabled ? MathModeFast : MathModeSafe);
    setMathFloatingPointFunctions(enabled ? MathFloatingPointFunctionsFast
                                          : MathFloatingPointFunctionsPrecise);
  }
};

/// Values for constants that a function does not have are ignored.
class ANYMETAL_NS_API FunctionConstantValues : public NS::Copying<FunctionConstantValues> {
 public:
  void setConstantValue(const void* value, DataType type, NS::UInteger index) {
    setConstantValues(value, type, {index, 1});
  }
  void setConstantValue(const void* value, DataType type, const NS::String* name);
  void setConstantValues(const void* values, DataType type, NS::Range range);
  void reset() {
    NS::detail::send(this, [](auto& self) { self.entries_.clear(); });
  }

 private:
  friend class Library;
  struct Entry {
    std::string name;
    NS::UInteger index;
    DataType type;
    std::string bytes;
  };
  std::vector<Entry> entries_;
};

class ANYMETAL_NS_API FunctionConstant : public NS::Referencing<FunctionConstant> {
 public:
  ANYMETAL_NS_READ_ONLY_OBJECT(NS::String, name)
  ANYMETAL_NS_READ_ONLY(DataType, type)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, index)

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API FunctionDescriptor : public NS::Copying<FunctionDescriptor> {
 public:
  static FunctionDescriptor* functionDescriptor() { return alloc()->autorelease(); }

  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, name, setName)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, specializedName, setSpecializedName)
  ANYMETAL_NS_READ_ONLY_OBJECT(FunctionConstantValues, constantValues)
  void setConstantValues(const FunctionConstantValues* values) {
    NS::detail::send(this,
                     [&](auto& self) { self.constantValues_ = NS::TransferPtr(values->copy()); });
  }
  /// These two are for functions that others call, not for kernels.
  ANYMETAL_NS_PROPERTY(FunctionOptions, options, setOptions, FunctionOptionNone)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::Array, binaryArchives, setBinaryArchives)
};

class ANYMETAL_NS_API Function : public NS::Referencing<Function, detail::Labelled> {
 public:
  NS::String* name() const;
  FunctionType functionType() const;
  FunctionOptions options() const { return FunctionOptionNone; }
  /// From names to FunctionConstant objects.
  NS::Dictionary* functionConstantsDictionary() const;
  /// Of VertexAttribute objects; null if it has none.
  NS::Array* vertexAttributes() const;
  ArgumentEncoder* newArgumentEncoder(NS::UInteger bufferIndex);
};

class ANYMETAL_NS_API Library : public NS::Referencing<Library, detail::Labelled> {
 public:
  LibraryType type() const { return LibraryTypeExecutable; }
  NS::String* installName() const { return NS::detail::maybe_nil<NS::String>(nullptr); }
  NS::Array* functionNames() const;

  /// Null if there is no such function.
  Function* newFunction(const NS::String* name);
  Function* newFunction(const NS::String* name, const FunctionConstantValues* values,
                        NS::Error** error);
  Function* newFunction(const FunctionDescriptor* descriptor, NS::Error** error);
  void newFunction(const NS::String* name, const FunctionConstantValues* values,
                   const detail::Handler<Function*, NS::Error*>& handler);
  void newFunction(const FunctionDescriptor* descriptor,
                   const detail::Handler<Function*, NS::Error*>& handler);
};

}  // namespace MTL
