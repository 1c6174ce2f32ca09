#include <fcntl.h>
#include <fmt/ranges.h>
#include <llvm/Support/MemoryBuffer.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "anymetal/tensor_file.h"
#include "support/files/safetensors_header.h"

namespace anymetal {
namespace safetensors {
namespace {

namespace fs = std::filesystem;

/// The type and shape that an entry is read with.
HostTensor form_of(const Entry& entry, const Element& element) {
  HostTensor form{
      .type = element.read_as, .shape = entry.shape, .is_complex = entry.dtype == "C64"};
  if (form.is_complex) {
    form.shape.push_back(2);
  } else if (element.bits < 8 && form.shape.back() * element.bits % 8 == 0) {
    form.shape.back() = form.shape.back() * element.bits / 8;
  } else if (element.bits < 8) {
    form.shape = {entry.size};
  }
  return form;
}

void read_doubles(TensorInput& file, std::size_t offset, std::span<std::byte> into,
                  std::string_view what) {
  std::vector<double> values(into.size() / sizeof(float));
  file.read(offset, std::as_writable_bytes(std::span(values)), what);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto rounded = static_cast<float>(values[i]);
    if (std::isinf(rounded) && !std::isinf(values[i])) {
      file.refuse("{} holds the F64 value {}, which is too large for float32", what, values[i]);
    }
    std::memcpy(&into[i * sizeof(float)], &rounded, sizeof(float));
  }
}

struct Reader {
  explicit Reader(const fs::path& path) : file(std::make_shared<TensorInput>(path)) {
    header = read_header(*file, data_offset);
  }

  StoredTensor open(const std::string& name, const Entry& entry) const {
    const Element* element = element_named(entry.dtype);
    if (element == nullptr) {
      file->refuse("{} holds the unknown type {}; convert it before saving", describe(name),
                   excerpt(entry.dtype));
    }
    const bool is_double = entry.dtype == "F64";
    return {form_of(entry, *element), is_double ? entry.size / 2 : entry.size,
            [file = file, start = data_offset + entry.offset, what = describe(name), is_double](
                std::size_t offset, std::span<std::byte> into) {
              is_double ? read_doubles(*file, start + 2 * offset, into, what)
                        : file->read(start + offset, into, what);
            },
            element->read_as == DataType::UInt8 && entry.dtype != "U8" ? entry.dtype : ""};
  }

  std::string some_names() const {
    constexpr std::size_t kShown = 8;
    std::vector<std::string> names;
    for (auto entry = header.entries.begin();
         entry != header.entries.end() && names.size() < kShown; ++entry) {
      names.push_back(excerpt(entry->first));
    }
    return names.empty() ? ""
                         : fmt::format(" (it has {}{})", fmt::join(names, ", "),
                                       header.entries.size() > kShown ? ", ..." : "");
  }

  std::shared_ptr<TensorInput> file;
  std::size_t data_offset = 0;
  Header header;
};

/// Whether the entry's own type and shape can stay when this takes its place, as those of 8-bit
/// floats do that were read as bytes.
bool suits(const Entry& entry, const HostTensor& tensor) {
  const Element* element = element_named(entry.dtype);
  return element != nullptr && element->read_as == tensor.type &&
         (!tensor.is_complex || entry.dtype == "C64") && entry.size == tensor.data.size() &&
         form_of(entry, *element).shape == tensor.shape;
}

/// Writes the tensors, and those of `header` that have other names. `old_data` holds the latter.
void write(const fs::path& path, const std::map<std::string, HostTensor>& tensors, Header header,
           std::string_view old_data) {
  if (tensors.contains(std::string(kMetadata))) {
    fail("cannot write {}: the format reserves the name '{}'", path.string(), kMetadata);
  }
  for (const auto& [name, tensor] : tensors) {
    if (Entry& entry = header.entries[name]; !suits(entry, tensor)) {
      entry = {std::string(element_for(tensor).name), shape_in_file(tensor), 0, tensor.data.size()};
    }
  }
  // The format allows no padding, so wide types go first to keep every tensor aligned.
  std::multimap<std::size_t, std::pair<Entry*, std::string_view>, std::greater<>> contents;
  for (auto& [name, entry] : header.entries) {
    const auto given = tensors.find(name);
    const std::string_view data = given != tensors.end()
                                      ? checked_data(given->second)
                                      : old_data.substr(entry.offset, entry.size);
    const Element* element = element_named(entry.dtype);
    contents.insert({element != nullptr ? element->bits : 0, {&entry, data}});
  }
  std::vector<std::string_view> parts(1);
  for (std::size_t offset = 0; const auto& [bits, content] : contents) {
    const auto& [entry, data] = content;
    entry->offset = std::exchange(offset, offset + data.size());
    parts.push_back(data);
  }
  const std::string start = encode(header);
  parts[0] = start;
  replace_file(path, parts);
}

/// Makes those who update a file take turns. The file itself cannot hold the lock: it is replaced.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& file)
      : folder_(::open(real_path(file).parent_path().c_str(), O_RDONLY | O_CLOEXEC)) {
    while (::flock(folder_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    ::flock(folder_, LOCK_UN);  // A forked child may hold the descriptor too.
    ::close(folder_);
  }

 private:
  int folder_;
};

bool has_contents(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && fs::file_size(path, ignored) != 0;
}

}  // namespace
}  // namespace safetensors

std::map<std::string, StoredTensor> open_safetensors(const std::filesystem::path& path) {
  const safetensors::Reader reader(path);
  std::map<std::string, StoredTensor> tensors;
  for (const auto& [name, entry] : reader.header.entries) {
    tensors[name] = reader.open(name, entry);
  }
  return tensors;
}

std::map<std::string, HostTensor> read_safetensors(const std::filesystem::path& path) {
  std::map<std::string, HostTensor> tensors;
  for (const auto& [name, stored] : open_safetensors(path)) {
    tensors[name] = stored.whole();
  }
  return tensors;
}

HostTensor read_safetensor(const std::filesystem::path& path,
                           const std::optional<std::string>& name) {
  const safetensors::Reader reader(path);
  const auto& entries = reader.header.entries;
  if (!name && entries.size() != 1) {
    reader.file->refuse("it holds {} tensors; name one{}", entries.size(), reader.some_names());
  }
  const auto found = name ? entries.find(*name) : entries.begin();
  if (found == entries.end()) {
    reader.file->refuse("no tensor is named '{}'{}", *name, reader.some_names());
  }
  if (found->second.dtype == "F64") {
    reader.file->refuse("{} holds F64, which Metal does not have; convert it before saving",
                        safetensors::describe(found->first));
  }
  return reader.open(found->first, found->second).whole();
}

void write_safetensors(const std::filesystem::path& path,
                       const std::map<std::string, HostTensor>& tensors) {
  safetensors::write(path, tensors, {}, {});
}

void check_safetensors_update(const std::filesystem::path& path) {
  if (safetensors::has_contents(path)) {
    const safetensors::Reader reader(path);
  }
}

void update_safetensors(const std::filesystem::path& path,
                        const std::map<std::string, HostTensor>& tensors) {
  const safetensors::FolderLock lock(path);
  if (!safetensors::has_contents(path)) {
    write_safetensors(path, tensors);
    return;
  }
  const safetensors::Reader reader(path);
  // Mapped, since the file may be larger than the memory.
  const auto old = llvm::MemoryBuffer::getFile(path.string(), false, false);
  if (!old || (*old)->getBufferSize() != reader.file->size()) {
    reader.file->refuse("cannot read the tensors that are to stay: {}",
                        old ? "the file has just changed" : old.getError().message());
  }
  safetensors::write(path, tensors, reader.header, (*old)->getBuffer().substr(reader.data_offset));
}

}  // namespace anymetal
