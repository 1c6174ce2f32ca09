#include "support/png/png_file.h"

#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <string>

#include "support/fail.h"
#include "support/files/files.h"

// libpng's simplified API is of no use here: it premultiplies 16-bit images and applies gamma.

namespace anymetal {
namespace {

constexpr std::size_t kLongestSide = 16384;

class Codec {
 public:
  Codec(std::filesystem::path path, bool writes)
      : png((writes ? png_create_write_struct : png_create_read_struct)(
            PNG_LIBPNG_VER_STRING, this, note_error, [](png_structp, png_const_charp) {})),
        info(png_create_info_struct(png)),
        path_(std::move(path)),
        writes_(writes) {
    if (info == nullptr) {
      throw std::bad_alloc();
    }
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() {
    writes_ ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr);
  }

  /// libpng leaves the calls by a jump, so they must own nothing.
  template <typename Calls>
  void attempt(Calls calls) {
    if (setjmp(png_jmpbuf(png)) != 0) {  // NOLINT(modernize-avoid-setjmp-longjmp)
      fail("cannot {} {} as a PNG image: {}", writes_ ? "write" : "read", path_.string(), error_);
    }
    calls();
  }

  png_structp png;
  png_infop info;

 private:
  static void note_error(png_structp png, png_const_charp message) {
    static_cast<Codec*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  std::filesystem::path path_;
  bool writes_;
  std::string error_;
};

std::vector<png_bytep> rows_of(const HostTensor& image) {
  std::vector<png_bytep> rows(image.shape[0]);
  auto* const first = reinterpret_cast<png_bytep>(const_cast<std::byte*>(image.data.data()));
  for (std::size_t y = 0; y < rows.size(); ++y) {
    rows[y] = first + y * (image.data.size() / rows.size());
  }
  return rows;
}

void take_bytes(png_structp png, png_bytep to, std::size_t length) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (length > rest.size()) {
    png_error(png, "the file ends too soon");
  }
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), length));
}

void add_bytes(png_structp png, png_bytep from, std::size_t length) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(from), length);
}

}  // namespace

HostTensor read_png(const std::filesystem::path& path) {
  return decode_png(read_file(path), path.string());
}

HostTensor decode_png(std::string_view bytes, std::string_view name) {
  Codec codec(name, false);
  codec.attempt([&] {
    png_set_read_fn(codec.png, &bytes, take_bytes);
    png_read_info(codec.png, codec.info);
  });
  const std::size_t width = png_get_image_width(codec.png, codec.info);
  const std::size_t height = png_get_image_height(codec.png, codec.info);
  if (std::max(width, height) > kLongestSide) {
    fail<LimitError>("{} is {}x{}, and the limit for a texture is {} on each side; scale it down",
                     name, width, height, kLongestSide);
  }
  const bool is_deep = png_get_bit_depth(codec.png, codec.info) == 16;
  HostTensor image = {is_deep ? DataType::UInt16 : DataType::UInt8, {height, width, 4}};
  image.data.resize(height * width * 4 * size_of(image.type));
  std::vector<png_bytep> rows = rows_of(image);
  codec.attempt([&] {
    png_set_expand(codec.png);
    png_set_gray_to_rgb(codec.png);
    png_set_add_alpha(codec.png, UINT16_MAX, PNG_FILLER_AFTER);
    png_set_swap(codec.png);
    png_set_interlace_handling(codec.png);
    png_read_update_info(codec.png, codec.info);
    png_read_image(codec.png, rows.data());
  });
  return image;
}

void write_png(const std::filesystem::path& path, const HostTensor& image) {
  std::string file;
  std::vector<png_bytep> rows = rows_of(image);
  Codec codec(path, true);
  codec.attempt([&] {
    png_set_write_fn(codec.png, &file, add_bytes, [](png_structp) {});
    png_set_IHDR(codec.png, codec.info, image.shape[1], image.shape[0],
                 static_cast<int>(8 * size_of(image.type)), PNG_COLOR_TYPE_RGBA, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_rows(codec.png, codec.info, rows.data());
    png_write_png(codec.png, codec.info, PNG_TRANSFORM_SWAP_ENDIAN, nullptr);
  });
  replace_file(path, std::array<std::string_view, 1>{file});
}

}  // namespace anymetal
