#include "backend/host/loaded_code.h"

#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/Object/ObjectFile.h>

#include <limits>
#include <optional>

#include "backend/host/builtins.h"
#include "backend/host/debugger_notice.h"
#include "support/fail.h"

namespace anymetal::backend::host {
namespace {

// Holds an object's sections and resolves its imports. It never looks into the process, so code
// cannot come to depend on a library that happens to be loaded.
class Sections final : public llvm::SectionMemoryManager {
 public:
  explicit Sections(std::span<const Import> imports)
      : SectionMemoryManager(nullptr, /*ReserveAlloc=*/true), imports_(imports) {}

  // LLVM leaves out the table that calls to imports go through. Mapped on its own, it could lie
  // beyond the 2 GB that the code can reach.
  void reserveAllocationSpace(std::uintptr_t code, llvm::Align code_alignment,
                              std::uintptr_t constants, llvm::Align constant_alignment,
                              std::uintptr_t data, llvm::Align data_alignment) override {
    const std::size_t table = (imports_.size() + builtins().size()) * sizeof(void*);
    SectionMemoryManager::reserveAllocationSpace(code, code_alignment, constants,
                                                 constant_alignment, data + table, data_alignment);
  }

  std::uint8_t* allocateCodeSection(std::uintptr_t size, unsigned alignment, unsigned id,
                                    llvm::StringRef name) override {
    std::uint8_t* code = SectionMemoryManager::allocateCodeSection(size, alignment, id, name);
    code_begin = std::min(code_begin, reinterpret_cast<std::uintptr_t>(code));
    code_end = std::max(code_end, reinterpret_cast<std::uintptr_t>(code) + size);
    return code;
  }

  // Nothing unwinds through generated code.
  void registerEHFrames(std::uint8_t* /*frames*/, std::uint64_t /*address*/,
                        std::size_t /*size*/) override {}

  std::uint64_t getSymbolAddress(const std::string& symbol) override {
    const std::string_view name = std::string_view(symbol).substr(prefix.size());
    for (const std::span<const Import> table : {imports_, builtins()}) {
      if (const auto found = std::ranges::find(table, name, &Import::name); found != table.end()) {
        return reinterpret_cast<std::uintptr_t>(found->address);
      }
    }
    // LLVM would abort the process on null.
    missing += fmt::format(" '{}'", name);
    return reinterpret_cast<std::uintptr_t>(this);
  }

  std::uintptr_t code_begin = std::numeric_limits<std::uintptr_t>::max();
  std::uintptr_t code_end = 0;
  std::string missing;
  std::string_view prefix;  ///< Of every symbol.

 private:
  std::span<const Import> imports_;  // Used only while the object is being linked.
};

}  // namespace

struct LoadedCode::Object {
  explicit Object(std::span<const Import> imports)
      : sections(imports), linker(sections, sections) {}

  void load(std::string_view bytes) {
    // The reader wants aligned bytes.
    const auto buffer = llvm::MemoryBuffer::getMemBufferCopy(bytes);
    auto file = llvm::object::ObjectFile::createObjectFile(*buffer);
    if (!file) {
      fail<InternalError>("internal error: bad object file: {}", llvm::toString(file.takeError()));
    }
    sections.prefix = (*file)->isMachO() ? "_" : "";
    const auto loaded = linker.loadObject(**file);
    if (!linker.hasError()) {
      linker.finalizeWithMemoryManagerLocking();
    }
    if (linker.hasError()) {
      fail<InternalError>("internal error: cannot link: {}", linker.getErrorString().str());
    }
    if (!sections.missing.empty()) {
      fail<InternalError>("internal error: generated code calls the undefined{}", sections.missing);
    }
    if ((*file)->hasDebugInfo()) {
      const auto placed = loaded->getObjectForDebug(**file);
      if (placed.getBinary() != nullptr) {
        notice.emplace(placed.getBinary()->getData().str());
      }
    }
  }

  Sections sections;
  llvm::RuntimeDyld linker;
  std::optional<DebuggerNotice> notice;
};

LoadedCode::LoadedCode(std::span<const std::string> objects, std::span<const Import> imports) {
  std::vector<Import> known(imports.begin(), imports.end());
  for (const std::string& bytes : objects) {
    Object& object = *objects_.emplace_back(std::make_unique<Object>(known));
    object.load(bytes);
    for (const auto& [name, symbol] : object.linker.getSymbolTable()) {
      known.push_back({name.substr(object.sections.prefix.size()),
                       reinterpret_cast<void*>(symbol.getAddress())});
    }
  }
}

LoadedCode::~LoadedCode() = default;

void* LoadedCode::find(std::string_view name) const {
  for (const std::unique_ptr<Object>& object : objects_) {
    const std::string symbol = fmt::format("{}{}", object->sections.prefix, name);
    if (void* address = object->linker.getSymbolLocalAddress(symbol)) {
      return address;
    }
  }
  return nullptr;
}

std::vector<std::span<std::byte>> LoadedCode::instructions() const {
  std::vector<std::span<std::byte>> ranges;
  ranges.reserve(objects_.size());
  for (const std::unique_ptr<Object>& object : objects_) {
    ranges.emplace_back(reinterpret_cast<std::byte*>(object->sections.code_begin),
                        reinterpret_cast<std::byte*>(object->sections.code_end));
  }
  return ranges;
}

bool LoadedCode::contains(std::uintptr_t address) const {
  return std::ranges::any_of(objects_, [address](const std::unique_ptr<Object>& object) {
    return address >= object->sections.code_begin && address < object->sections.code_end;
  });
}

}  // namespace anymetal::backend::host
