#include "frontend/air/container/library.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/bit.h>
#include <llvm/Support/SHA256.h>

#include <array>

#include "frontend/air/container/bitcode.h"
#include "frontend/air/container/read_apart.h"
#include "frontend/air/container/records.h"
#include "frontend/air/interface/reflection.h"
#include "frontend/air/interface/types.h"
#include "frontend/limits.h"
#include "support/apple_magic.h"
#include "support/near_names.h"
#include "support/text.h"

namespace anymetal::frontend::air {
namespace {

using Range = Library::Range;
using Constants = std::shared_ptr<const std::vector<FunctionConstant>>;

constexpr std::size_t kMagicSize = 4;

constexpr std::uint64_t kHeaderSize = 88;
constexpr std::uint32_t kAirProcessor = 0x01000017;

// A smaller file is read whole, so it holds no descriptor and may be overwritten while in use.
constexpr std::uint64_t kLargeFile = std::uint64_t{8} << 20;

// The values of `TYPE` for functions that only others call.
constexpr std::array<std::uint8_t, 3> kLinkableKinds = {3, 4, 5};
constexpr std::uint8_t kVisibleKind = 4;

Range range_in(Records& records) {
  const auto offset = records.number<std::uint64_t>();
  return {offset, records.number<std::uint64_t>()};
}

// `inner` counts from the start of `outer`, and the result from the start of the file.
Range within(Range outer, Range inner, std::string_view library, std::string_view what) {
  if (inner.offset > outer.size || inner.size > outer.size - inner.offset) {
    damaged(library, "{} would be {} bytes from byte {} on, where there are {} in all", what,
            inner.size, inner.offset, outer.size);
  }
  return {outer.offset + inner.offset, inner.size};
}

void refuse_other_kinds(std::string_view library, std::uint8_t kind) {
  constexpr std::array kKinds = {"a Core Image library", "a dynamic library", "a file of symbols"};
  constexpr std::uint8_t kIsStub = 0x80;
  if ((kind & kIsStub) != 0) {
    fail<CompileError>("{} is the stub of a library, which holds no code", library);
  }
  if (kind > kKinds.size()) {
    damaged(library, "its header gives it the unknown kind {}", kind);
  }
  if (kind != 0) {
    fail<CompileError>("{} is {}, which is not supported; only executable libraries are", library,
                       kKinds.at(kind - 1));
  }
}

std::string name_in(Records& records, std::string_view library) {
  const std::string_view name = records.string();
  if (name.empty() || !is_utf8(name)) {
    damaged(library, "a name in its index is empty, or is not UTF-8");
  }
  return std::string(name);
}

Constants constants_in(Records list, std::string_view library) {
  std::vector<FunctionConstant> constants(list.number<std::uint16_t>());
  for (FunctionConstant& constant : constants) {
    constant.name = name_in(list, library);
    const auto code = list.number<std::uint8_t>();
    const std::optional<Type> type = type_numbered(code);
    if (!type) {
      damaged(library, "the function constant '{}' has the unknown type {}", constant.name, code);
    }
    constant.type = *type;
    constant.index = list.number<std::uint16_t>();
    list.take(1);
  }
  return std::make_shared<const std::vector<FunctionConstant>>(std::move(constants));
}

// One function's group in the list.
struct Listed {
  Library::Function function;
  std::optional<std::uint8_t> kind;
  std::optional<std::uint64_t> metadata;
  std::optional<std::uint64_t> size;
};

Listed listed_in(Records& list, std::string_view library) {
  Listed listed;
  Library::Function& function = listed.function;
  list.take(sizeof(std::uint32_t));
  list.tags([&](std::string_view tag, Records value) {
    if (tag == "NAME") {
      function.name = name_in(value, library);
    } else if (tag == "TYPE") {
      listed.kind = value.number<std::uint8_t>();
      function.stage = listed.kind == 0   ? Stage::Vertex
                       : listed.kind == 1 ? Stage::Fragment
                                          : Stage::Kernel;
    } else if (tag == "HASH") {
      function.hash = value.take(32);
    } else if (tag == "MDSZ") {
      listed.size = value.number<std::uint64_t>();
    } else if (tag == "VERS") {
      value.take(2 * sizeof(std::uint16_t));  // AIR's own version.
      const auto major = value.number<std::uint16_t>();
      function.standard = fmt::format("metal{}.{}", major, value.number<std::uint16_t>());
    } else if (tag == "SOFF") {
      function.source = value.number<std::uint64_t>();
    } else if (tag == "OFFT") {
      listed.metadata = value.number<std::uint64_t>();
      value.take(sizeof(std::uint64_t));
      function.module.offset = value.number<std::uint64_t>();
    }
  });
  if (function.name.empty() || !listed.kind || function.hash.empty() || !listed.metadata) {
    damaged(library, "a function in its list lacks a name, a kind, a hash or a place");
  }
  return listed;
}

}  // namespace

Library::Library(std::string name, std::string bytes)
    : name_(std::move(name)), memory_(std::move(bytes)), size_(memory_.size()) {
  read_index();
}

Library::Library(std::string name, OpenFile file)
    : name_(std::move(name)), file_(std::move(file)), size_(file_->size()) {
  read_index();
}

std::shared_ptr<const Library> Library::open_large(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) < kLargeFile || error) {
    return nullptr;
  }
  OpenFile file(path);
  if (!has_apples_magic(file.read(0, kMagicSize))) {
    return nullptr;
  }
  return std::shared_ptr<const Library>(new Library(path.string(), std::move(file)));
}

std::string Library::read(Range range, std::string_view what) const {
  within({0, size_}, range, name_, what);
  if (!file_) {
    return memory_.substr(range.offset, range.size);
  }
  std::string bytes = file_->read(range.offset, range.size);
  if (bytes.size() != range.size) {
    damaged(name_, "it has become shorter since it was opened");
  }
  return bytes;
}

void Library::read_index() {
  const auto magic_of = [&](Range range) {
    return read(within(range, {0, kMagicSize}, name_, "its header"), "its header");
  };
  Range whole = {0, size_};
  if (starts_fat_file(magic_of(whole))) {
    whole = slice_with_air();
  }
  if (const std::string magic = magic_of(whole); starts_metallib(magic)) {
    read_container(whole);
  } else if (starts_air(magic)) {
    read_object(whole);
  } else {
    damaged(name_, "its AIR starts as neither a library nor a module does");
  }
  for (const Function& function : functions_) {
    if (!by_name_.emplace(function.name, &function).second) {
      damaged(name_, "it lists the function '{}' twice", function.name);
    }
  }
}

// The other slices are machine code for Apple's GPUs. Of several with AIR, any will do.
Range Library::slice_with_air() const {
  constexpr std::uint64_t kEntrySize = 20;
  const auto big_endian = [](Records& records) {
    return llvm::byteswap(records.number<std::uint32_t>());
  };
  const std::string header = read({kMagicSize, sizeof(std::uint32_t)}, "its header");
  Records count(header, name_, "its header");
  const std::string table =
      read({kMagicSize + header.size(), big_endian(count) * kEntrySize}, "its table of slices");
  for (Records entries(table, name_, "its table of slices"); !entries.rest().empty();) {
    const std::array<std::uint32_t, 5> entry = {big_endian(entries), big_endian(entries),
                                                big_endian(entries), big_endian(entries),
                                                big_endian(entries)};
    if (entry[0] == kAirProcessor) {
      return within({0, size_}, {entry[2], entry[3]}, name_, "its slice of AIR");
    }
  }
  fail<CompileError>(
      "{} is a fat file with no slice of AIR; machine code for Apple's GPUs is not supported",
      name_);
}

void Library::read_container(Range whole) {
  const auto part = [&](Range range, std::string_view what) {
    return read(within(whole, range, name_, what), what);
  };
  const std::string header = part({0, kHeaderSize}, "its header");
  Records fields(header, name_, "its header");
  fields.take(10);  // The magic and the version.
  refuse_other_kinds(name_, fields.number<std::uint8_t>());
  fields.take(5);  // The operating system.
  if (const auto promised = fields.number<std::uint64_t>(); promised > whole.size) {
    damaged(name_, "its header promises {} bytes, and it has {}", promised, whole.size);
  }
  const Range list_range = range_in(fields);
  const Range metadata_range = range_in(fields);
  range_in(fields);  // Private metadata, which the modules repeat.
  const Range modules = within(whole, range_in(fields), name_, "its modules");

  // Tags of the whole library may follow the list.
  const std::string index =
      part({list_range.offset, metadata_range.offset - list_range.offset}, "its list of functions");
  const std::string metadata = part(metadata_range, "its metadata");
  Records list(index, name_, "its list of functions");
  std::vector<Listed> all;
  std::vector<std::uint64_t> starts = {modules.size};
  for (auto count = list.number<std::uint32_t>(); count != 0; --count) {
    all.push_back(listed_in(list, name_));
    starts.push_back(all.back().function.module.offset);
  }
  // Writers agree on the list's size to within the four bytes of its count.
  if (const std::uint64_t used = index.size() - list.rest().size();
      used != list_range.size && used != list_range.size + sizeof(std::uint32_t)) {
    damaged(name_, "its list of functions takes {} bytes, and its header says {}", used,
            list_range.size);
  }
  if (!list.rest().empty()) {
    list.tags([&](std::string_view tag, Records value) {
      if (tag == "HSRC" || tag == "HSRD") {
        sources_ = within(whole, range_in(value), name_, "its embedded source");
      }
    });
  }

  llvm::sort(starts);
  std::map<std::string_view, Constants> lists = {{"", std::make_shared<Constants::element_type>()}};
  for (Listed& listed : all) {
    Function& function = listed.function;
    // The oldest format has no sizes: a module reaches to the next.
    const std::uint64_t start = function.module.offset;
    const auto next = llvm::upper_bound(starts, start);
    function.module =
        within(modules, {start, listed.size.value_or(next != starts.end() ? *next - start : 0)},
               name_, "a module");
    function.constants = lists[""];
    Records group(metadata, name_, "its metadata");
    group.take(*listed.metadata);
    group.take(sizeof(std::uint32_t));
    group.tags([&](std::string_view tag, const Records& value) {
      if (tag == "CNST") {
        Constants& known = lists[value.rest()];
        function.constants = known = known != nullptr ? known : constants_in(value, name_);
      }
    });
    if (*listed.kind == kVisibleKind) {
      visible_.push_back(std::move(function));
    } else if (!llvm::is_contained(kLinkableKinds, *listed.kind)) {
      functions_.push_back(std::move(function));
    }
  }
}

void Library::read_object(Range whole) {
  object_ = read_apart(module_of({.name = name_, .module = whole}), name_);
  const ir::Module parsed = read_bitcode(object_, name_);
  std::vector<FunctionConstant> constants;
  for (const DeclaredConstant& declared : declared_constants(*parsed.module, name_)) {
    constants.push_back(declared.constant);
  }
  const Constants shared = std::make_shared<Constants::element_type>(std::move(constants));
  for (auto& [name, stage] : entry_points(*parsed.module, name_)) {
    functions_.push_back(
        {.name = std::move(name), .module = whole, .constants = shared, .stage = stage});
  }
  for (const llvm::Function* function : declared_visible(*parsed.module, name_)) {
    visible_.push_back(
        {.name = decode_text(function->getName()), .module = whole, .constants = shared});
  }
}

const Library::Function& Library::function(std::string_view name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) {
    std::vector<std::string> names;
    llvm::append_range(names, llvm::map_range(functions_, [](auto& other) { return other.name; }));
    fail<CompileError>("{} has no kernel named '{}'{}", name_, name,
                       suggest_names(name, names, "kernels"));
  }
  return *found->second;
}

std::string Library::module_of(const Function& function) const {
  if (is_object()) {
    return object_;
  }
  if (function.module.size > kMaxModuleBytes) {
    fail<LimitError>("{}: the module of '{}' has {} bytes, and the limit is {}", name_,
                     function.name, function.module.size, kMaxModuleBytes);
  }
  std::string bytes = read(function.module, "a module");
  if (!function.hash.empty() &&
      llvm::toStringRef(llvm::SHA256::hash(llvm::arrayRefFromStringRef(bytes))) != function.hash) {
    damaged(name_, "the code of '{}' does not match its hash", function.name);
  }
  return bytes;
}

std::string Library::source_archive_of(const Function& function) const {
  constexpr std::string_view kWhat = "its embedded source";
  constexpr std::uint64_t kTagSize = 8;
  if (!function.source || sources_.size == 0) {
    return "";
  }
  const auto part = [&](Range range) { return read(within(sources_, range, name_, kWhat), kWhat); };
  const std::string head = part({*function.source, kTagSize});
  Records tag(head, name_, kWhat);
  if (tag.take(4) != "SARC") {
    damaged(name_, "the source of '{}' is not where its list says", function.name);
  }
  const std::string value = part({*function.source + kTagSize, tag.number<std::uint32_t>()});
  Records archive(value, name_, kWhat);
  archive.string();
  return std::string(archive.rest());
}

}  // namespace anymetal::frontend::air
