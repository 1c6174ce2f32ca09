#include "frontend/msl/source/vocabulary.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "frontend/lower/stage_roles.h"
#include "support/fail.h"
#include "support/near_names.h"

namespace anymetal::frontend {
namespace {

template <typename Value>
using Table = std::initializer_list<std::pair<llvm::StringRef, Value>>;

template <typename Value>
std::optional<Value> look_up(Table<Value> table, llvm::StringRef name) {
  const auto* found = llvm::find_if(table, [&](const auto& row) { return row.first == name; });
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

const Table<int> kVersions = {
    {"metal2.0", 200}, {"metal2.1", 210}, {"metal2.2", 220}, {"metal2.3", 230}, {"metal2.4", 240},
    {"metal3.0", 300}, {"metal3.1", 310}, {"metal3.2", 320}, {"metal4.0", 400}, {"metal4.1", 410}};

const Table<unsigned> kFunctionAttributes = {{"kernel", 0},
                                             {"vertex", 0},
                                             {"fragment", 0},
                                             {"early_fragment_tests", 0},
                                             {"host_name", 1},
                                             {"max_total_threads_per_threadgroup", 1},
                                             {"required_threads_per_threadgroup", 3},
                                             {"visible", 0},
                                             {"stitchable", 0},
                                             {"user_annotation", 1}};

// Those that are not thread inputs, roles or ways to interpolate.
const Table<unsigned> kDataAttributes = {{"buffer", 1},
                                         {"threadgroup", 1},
                                         {"texture", 1},
                                         {"sampler", 1},
                                         {"function_constant", 1},
                                         {"id", 1},
                                         {"stage_in", 0},
                                         {"user", 1},
                                         {"index", 1},
                                         {"invariant", 0},
                                         {"post_depth_coverage", 0}};

// The lists of names that follow are separated by spaces.
bool lists(llvm::StringRef names, llvm::StringRef name) {
  return llvm::is_contained(llvm::split(names, ' '), name);
}

using Feature = std::pair<llvm::StringRef, llvm::StringRef>;

// Each feature with its types, functions and keywords.
const std::initializer_list<Feature> kUnsupported = {
    {"samplers that reduce or are bicubic", "reduction bicubic"},
    {"mesh stages", "mesh mesh_grid_properties topology object_data"},
    {"tessellation", "patch_control_point"},
    {"pull-model interpolation", "interpolant vertex_value"},
    {"ray tracing",
     "raytracing ray ray_data intersector intersection_query intersection_result "
     "intersection_params intersection_type instancing triangle_data acceleration_structure "
     "instance_acceleration_structure primitive_acceleration_structure intersection_function_table "
     "MTLAccelerationStructureInstanceDescriptor MTLAccelerationStructureMotionInstanceDescriptor"},
    {"dispatches that a kernel encodes", "compute_command compute_pipeline_state"}};

constexpr llvm::StringRef kCommonWords = "mesh ray topology reduction bicubic";

constexpr llvm::StringRef kUnsupportedHeaders =
    "metal_mesh metal_tessellation metal_interpolate metal_raytracing metal_curves";

const std::initializer_list<Feature> kUnsupportedAttributes = {
    {"mesh stages", "mesh object max_total_threadgroups_per_mesh_grid payload primitive_culled"},
    {"tessellation", "patch patch_id position_in_patch"},
    {"aliased imageblocks", "alias_implicit_imageblock alias_implicit_imageblock_color"},
    {"ray tracing", "intersection accept_intersection continue_search distance"}};

// On a struct's member, these matter only to a stage that is refused by itself.
constexpr llvm::StringRef kIdleOnMembers =
    "shared primitive_culled accept_intersection continue_search distance";

std::string refusal(llvm::StringRef name, llvm::StringRef feature) {
  return fmt::format("'{}' is not supported: anymetal runs without {}", name.str(), feature.str());
}

std::optional<std::string> refusal_in(llvm::ArrayRef<Feature> features, llvm::StringRef name) {
  for (const auto& [feature, names] : features) {
    if (lists(names, name)) {
      return refusal(name, feature);
    }
  }
  return std::nullopt;
}

// A version of the language, and the names that came with it.
using Additions = std::initializer_list<std::pair<int, llvm::StringRef>>;

const Additions kAttributeVersions = {
    {210, "max_total_threads_per_threadgroup invariant stencil"},
    {220, "host_name primitive_id barycentric_coord amplification_id amplification_count"},
    {230, "kernel vertex fragment visible stitchable"},
    {400, "required_threads_per_threadgroup user_annotation"}};

// The library's types. Before its version, such a name is free for a type of the user's.
const Additions kTypeVersions = {
    {210, "texture_buffer"},
    {kLongVersion, "ulong int64_t uint64_t long2 long3 long4 ulong2 ulong3 ulong4"},
    {230, "simdgroup_matrix simdgroup_half8x8 simdgroup_float8x8 visible_function_table"},
    {240, "atomic_ulong"},
    {300, "atomic_float"},
    {kBfloatVersion,
     "bfloat bfloat2 bfloat3 bfloat4 packed_bfloat2 packed_bfloat3 packed_bfloat4 "
     "simdgroup_bfloat8x8"}};

// The library's functions, variables and enumerators.
const Additions kLibraryVersions = {
    {210,
     "max3 min3 median3 fmax3 fmin3 fmedian3 mad24 mul24 simd_sum simd_product simd_min simd_max "
     "simd_and simd_or simd_xor simd_prefix_inclusive_sum simd_prefix_exclusive_sum "
     "simd_prefix_inclusive_product simd_prefix_exclusive_product simd_all simd_any simd_ballot "
     "simd_active_threads_mask simd_broadcast_first simd_is_first simd_shuffle_rotate_up "
     "simd_shuffle_rotate_down quad_sum quad_product quad_min quad_max quad_and quad_or quad_xor "
     "quad_prefix_inclusive_sum quad_prefix_exclusive_sum quad_prefix_inclusive_product "
     "quad_prefix_exclusive_product quad_all quad_any quad_ballot quad_active_threads_mask "
     "quad_broadcast_first quad_is_first quad_shuffle_rotate_up quad_shuffle_rotate_down"},
    {230, "simd_is_helper_thread quad_is_helper_thread"},
    {240,
     "simd_shuffle_and_fill_down simd_shuffle_and_fill_up quad_shuffle_and_fill_down "
     "quad_shuffle_and_fill_up atomic_min_explicit atomic_max_explicit"},
    {310, "nextafter"},
    {320,
     "atomic_thread_fence os_log_default thread_scope_thread thread_scope_simdgroup "
     "thread_scope_threadgroup thread_scope_device"},
    {400,
     "pack_float_to_snorm10a2 pack_half_to_snorm10a2 unpack_snorm10a2_to_float "
     "unpack_snorm10a2_to_half"},
    {410,
     "memory_order_acquire memory_order_release memory_order_acq_rel addrspace_cast "
     "is_thread_addrspace is_device_addrspace is_threadgroup_addrspace"}};

// What Apple's headers define as `__HAVE_<name>__`, of the features that work here.
const Additions kFeatureMacros = {
    {200,
     "FMA TRIG_PI ARRAY UNIFORM FUNCTION_CONSTANTS INDIRECT_ARGUMENT_BUFFER ARBITRARY_GRID_SIZE "
     "INTEGER_BIT_EDIT_FUNCTIONS RELAXED_ORDER_ATOMIC SIMDGROUP SIMDGROUP_BARRIER "
     "IMAGEBLOCKS RASTER_ORDER_GROUP TEXTURE_CUBE_ARRAY TEXTURE_READWRITE"},
    {210,
     "MAX3 MIN3 MEDIAN3 FMAX3 FMIN3 FMEDIAN3 MAD24 MUL24 MAX_TOTAL_THREADS_PER_THREADGROUP "
     "PACKED_VECTOR_COMPONENTS QUADGROUP QUADGROUP_BALLOT QUADGROUP_REDUCTION SIMDGROUP_BALLOT "
     "SIMDGROUP_REDUCTION TEXTURE_BUFFER TEXTURE_2D_MS_ARRAY DEPTH_2D_MS_ARRAY"},
    {220, "HOST_NAME INTEGER_LONG_FUNCTIONS"},
    {230, "SIMDGROUP_MATRIX MAKE_FILLED_MATRIX"},
    {240,
     "ATOMIC_TEMPLATE ATOMIC_BOOL ATOMIC_ULONG ATOMIC_ULONG_MIN_MAX SIMDGROUP_SHUFFLE_AND_FILL "
     "QUADGROUP_SHUFFLE_AND_FILL"},
    {300, "ATOMIC_FLOAT"},
    {kBfloatVersion, "BFLOAT NEXTAFTER"},
    {320, "ATOMIC_FENCE COHERENT LOGGING THREAD_SCOPE"},
    {400, "TENSOR EXECUTION_UNIT USER_ANNOTATION INT4B_FORMAT_TYPE"},
    {410,
     "TENSOR_MULTIPLANE INT2B_FORMAT_TYPE METAL_FP4_E2M1_FORMAT_TYPE METAL_FP8_E4M3_FORMAT_TYPE "
     "METAL_FP8_E5M2_FORMAT_TYPE METAL_FP8_UE8M0_FORMAT_TYPE"}};

// The names of the table that came after `version`, each with its own version.
llvm::StringMap<int> later_than(int version, Additions table) {
  llvm::StringMap<int> later;
  for (const auto& [since, names] : table) {
    for (const llvm::StringRef name : llvm::split(names, ' ')) {
      if (since > version) {
        later[name] = since;
      }
    }
  }
  return later;
}

const Table<llvm::StringRef> kSpellings = {
    {"const __attribute__((address_space(2)))", "constant"},
    {"__attribute__((address_space(2))) const", "constant"},
    {"__attribute__((address_space(1)))", "device"},
    {"__attribute__((address_space(2)))", "constant"},
    {"__attribute__((address_space(3)))", "threadgroup"},
    {"address space '__global'", "address space 'threadgroup_imageblock'"},
    {"__global ", "threadgroup_imageblock "},
    {"address space '1'", "address space 'device'"},
    {"address space '2'", "address space 'constant'"},
    {"address space '3'", "address space 'threadgroup'"},
    {"generic address space", "address space 'thread'"},
    {"_Float16", "half"},
    {"__bf16", "bfloat"},
    {"unsigned char", "uchar"},
    {"unsigned short", "ushort"},
    {"unsigned int", "uint"},
    {"unsigned long", "ulong"},
    {"__am::", ""},
    {"__am_fallback::", ""},
    {"metal::", ""},
    {", tensor_handle>", ">"},
    {kHiddenPrefix, ""}};

void replace_matches(std::string& text, const llvm::Regex& pattern, llvm::StringRef replacement) {
  while (pattern.match(text)) {
    text = pattern.sub(replacement, text);
  }
}

}  // namespace

int language_version(const std::string& standard) {
  llvm::StringRef name = standard;
  if (!name.consume_front("macos-")) {
    name.consume_front("ios-");
  }
  if (const std::optional<int> version = look_up(kVersions, name)) {
    return *version;
  }
  fail<CompileError>("unknown language standard '{}'; use one of {}", standard,
                     llvm::join(llvm::make_first_range(kVersions), ", "));
}

std::optional<unsigned> attribute_arity(llvm::StringRef name) {
  if (const RoleAttribute* role = role_named(name)) {
    return role->indices != 0 || name == "depth" ? 1 : 0;
  }
  if (StageVariable scratch; thread_input_named(name) || set_interpolation(scratch, name)) {
    return 0;
  }
  return look_up(is_function_attribute(name) ? kFunctionAttributes : kDataAttributes, name);
}

bool is_function_attribute(llvm::StringRef name) {
  return look_up(kFunctionAttributes, name).has_value();
}

bool is_standard_attribute(llvm::StringRef name) {
  return llvm::is_contained<llvm::StringRef>(
      {"maybe_unused", "nodiscard", "fallthrough", "deprecated", "noreturn", "likely", "unlikely"},
      name);
}

std::string suggest_attribute(llvm::StringRef name) {
  std::vector<std::string> names;
  llvm::append_range(names, llvm::map_range(kThreadInputs, [](auto& r) { return r.first.str(); }));
  for (const Table<unsigned>& table : {kFunctionAttributes, kDataAttributes}) {
    llvm::append_range(names, llvm::map_range(table, [](auto& r) { return r.first.str(); }));
  }
  llvm::append_range(names,
                     llvm::map_range(role_attributes(), [](auto& r) { return r.name.str(); }));
  const std::vector<std::string> near = near_names(name, names);
  return near.empty() ? "" : fmt::format("; did you mean '{}'?", near.front());
}

std::optional<std::string> refusal_of(llvm::StringRef name) {
  return refusal_in(kUnsupported, name);
}

std::optional<std::string> refusal_of_attribute(llvm::StringRef name) {
  return refusal_in(kUnsupportedAttributes, name);
}

bool is_idle_attribute(llvm::StringRef name, bool is_on_member) {
  return name == "raster_order_group" || (is_on_member && lists(kIdleOnMembers, name));
}

bool is_common_word(llvm::StringRef name) { return lists(kCommonWords, name); }

bool is_unsupported_header(llvm::StringRef name) { return lists(kUnsupportedHeaders, name); }

std::optional<Stage> stage_named(llvm::StringRef word) {
  return look_up<Stage>(
      {{"kernel", Stage::Kernel}, {"vertex", Stage::Vertex}, {"fragment", Stage::Fragment}}, word);
}

bool is_stage(llvm::StringRef attribute) {
  return stage_named(attribute) || lists("mesh object intersection", attribute);
}

bool is_reserved_type_name(llvm::StringRef name, int version) {
  const llvm::StringRef element = name.rtrim("0123456789");
  const llvm::StringRef length = name.drop_front(element.size());
  llvm::StringRef unpacked = element;
  unpacked.consume_front("packed_");
  if (length.empty()) {
    return lists("llong ullong quad complex imaginary", name);
  }
  if (lists("llong ullong double quad", unpacked)) {
    return lists("2 3 4 8 16", length);
  }
  return lists("8 16", length) &&
         (lists("bool char uchar short ushort int uint long ulong half float", unpacked) ||
          (unpacked == "bfloat" && version >= kBfloatVersion));
}

LaterNames::LaterNames(int version)
    : attributes(later_than(version, kAttributeVersions)),
      types(later_than(version, kTypeVersions)),
      values(later_than(version, kLibraryVersions)) {}

std::string needs_version(llvm::StringRef name, int version) {
  return fmt::format("'{}' needs -std=metal{}.{} or later", name.str(), version / 100,
                     version / 10 % 10);
}

std::vector<std::string> feature_macros(int version) {
  std::vector<std::string> macros;
  for (const auto& [since, names] : kFeatureMacros) {
    for (const llvm::StringRef name : llvm::split(names, ' ')) {
      if (since <= version) {
        macros.push_back(fmt::format("__HAVE_{}__", name.str()));
      }
    }
  }
  return macros;
}

std::string in_msl_words(std::string text) {
  for (const auto& [clang, msl] : kSpellings) {
    for (std::size_t at = text.find(clang); at != std::string::npos; at = text.find(clang, at)) {
      text.replace(at, clang.size(), msl);
      at += msl.size();
    }
  }
  if (text.find('<') != std::string::npos) {
    static const llvm::Regex bound(
        "(vec<[^<>,]+, )([^<>,]+ aka |[+])?([^<>,]+), ([(]default[)] )?char ?[[][^]]+]>");
    static const llvm::Regex vector("vec<([a-z]+), ([234])>");
    static const llvm::Regex matrix("matrix<(half|float), ([234]), ([234])>");
    static const llvm::Regex square("matrix<(half|float), ([234])>");
    static const llvm::Regex dynamic("(extents<[^<>]+, )18446744073709551615(UL)?");
    replace_matches(text, bound, "\\1\\3>");
    replace_matches(text, vector, "\\1\\2");
    replace_matches(text, matrix, "\\1\\2x\\3");
    replace_matches(text, square, "\\1\\2x\\2");
    replace_matches(text, dynamic, "\\1dynamic_extent");
  }
  // What Clang explained as another name for a type may now be the same name.
  constexpr std::string_view kAka = "' (aka '";
  for (std::size_t at = text.find(kAka); at != std::string::npos; at = text.find(kAka, at + 1)) {
    const std::size_t start = at + kAka.size();
    const std::size_t end = text.find("')", start);
    if (end != std::string::npos &&
        std::string_view(text).substr(0, at).ends_with("'" + text.substr(start, end - start))) {
      text.erase(at + 1, end + 1 - at);
    }
  }
  return text;
}

}  // namespace anymetal::frontend
