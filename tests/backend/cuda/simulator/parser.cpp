// Turns the text of a module into a Program.

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "fault.h"
#include "statement.h"

namespace anymetal::simulator {
namespace {

constexpr std::size_t kMostStaticSharedMemory = 48 * 1024;
constexpr std::size_t kMostParameterBytes = 4096;
constexpr Bits kNewestTarget = 90;

constexpr std::array kDecoders = {decode_integer,   decode_float, decode_access,
                                  decode_control,   decode_warp,  decode_matrix,
                                  decode_bulk_copy, decode_copy,  decode_wgmma};

bool is_digit(char character) { return character >= '0' && character <= '9'; }

// Words, which keep their dots, and single marks.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { next(); }

  std::string_view peek() const { return token_; }

  /// Of the token that was taken last.
  std::uint32_t line() const { return taken_line_; }

  std::string_view next() {
    taken_line_ = line_;
    skip_space();
    std::size_t length = 0;
    while (length < rest_.size() && is_in_word(rest_[length])) {
      length += rest_.substr(length + 1).starts_with("::") ? 3 : 1;
    }
    const std::string_view token = rest_.substr(0, std::max<std::size_t>(length, 1));
    rest_.remove_prefix(token.size());
    return std::exchange(token_, token);
  }

  bool take(std::string_view token) { return token_ == token && !next().empty(); }

  void expect(std::string_view token) {
    if (const std::string_view found = next(); found != token) {
      fail(Status::InvalidPtx, "expected '{}' and found '{}'", token, found);
    }
  }

  void skip_line() {
    for (const std::uint32_t line = taken_line_; line_ == line && !token_.empty();) {
      next();
    }
  }

 private:
  static bool is_in_word(char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 ||
           std::string_view("_$%.").find(character) != std::string_view::npos;
  }

  void skip_space() {
    while (!rest_.empty()) {
      if (rest_.starts_with("//")) {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else if (std::isspace(static_cast<unsigned char>(rest_[0])) != 0) {
        line_ += rest_[0] == '\n' ? 1 : 0;
        rest_.remove_prefix(1);
      } else {
        return;
      }
    }
  }

  std::string_view rest_;
  std::string_view token_;
  std::uint32_t line_ = 1;
  std::uint32_t taken_line_ = 1;
};

Bits number_in(std::string_view word) {
  const bool is_hexadecimal = word.starts_with("0x") || word.starts_with("0f");
  const char* end = word.data() + word.size() - (word.ends_with('U') ? 1 : 0);
  Bits value = 0;
  const auto [stop, error] =
      std::from_chars(word.data() + (is_hexadecimal ? 2 : 0), end, value, is_hexadecimal ? 16 : 10);
  if (error != std::errc{} || stop != end) {
    fail(Status::InvalidPtx, "'{}' is not a number", word);
  }
  return value;
}

struct Declaration {
  std::string_view name;
  std::size_t element = 1;
  std::size_t size = 0;
  std::size_t alignment = 1;
};

// Appends a variable to a space that has `used` bytes so far, and returns its offset.
std::size_t place(const Declaration& variable, std::size_t& used) {
  const std::size_t offset = align_up(used, variable.alignment);
  used = offset + variable.size;
  return offset;
}

class Parser {
 public:
  Parser(Program& program, Memory& memory)
      : program_(program), memory_(memory), tokens_(program.text) {
    for (const auto& [name, first] : {std::pair{"%tid", kThreadId},
                                      {"%ntid", kBlockSize},
                                      {"%ctaid", kBlockId},
                                      {"%nctaid", kGridSize}}) {
      for (unsigned axis = 0; axis < 3; ++axis) {
        registers_[fmt::format("{}.{}", name, "xyz"[axis])] = first + axis;
      }
    }
  }

  std::uint32_t line() const { return tokens_.line(); }

  void module() {
    while (!tokens_.peek().empty()) {
      const std::string_view word = tokens_.next();
      if (word == ".target") {
        target();
      } else if (word == ".entry" && program_.name.empty()) {
        kernel();
      } else if (word == ".extern") {
        tokens_.expect(".shared");
        dynamic_.push_back(declaration());
        tokens_.expect(";");
      } else if (word != ".visible" && word != ".weak") {
        directive(word);
      }
    }
    resolve();
  }

 private:
  // A name in an operand. Labels and dynamic shared memory have no address until the end.
  struct Use {
    std::string_view name;
    std::size_t instruction;
    std::size_t operand;
  };

  void target() {
    target_ = tokens_.next();
    if (!target_.starts_with("sm_") ||
        number_in(target_.substr(3, target_.find('a') - 3)) > kNewestTarget) {
      fail(Status::InvalidPtx, "the simulator is an sm_{}", kNewestTarget);
    }
  }

  Bits number() {
    return tokens_.take("-") ? -number_in(tokens_.next()) : number_in(tokens_.next());
  }

  Declaration declaration() {
    Declaration result;
    bool is_pointer = false;
    while (tokens_.peek().starts_with('.')) {
      const std::string_view word = tokens_.next();
      if (const std::optional<Type> type = Type::named(word.substr(1))) {
        result.element = type->bytes();
      } else if (word == ".align") {
        const Bits alignment = number();
        result.alignment = is_pointer ? result.alignment : alignment;
      } else if (word == ".ptr") {
        is_pointer = true;
      } else if (!is_pointer) {
        fail(Status::InvalidPtx, "unknown attribute '{}'", word);
      }
    }
    result.name = tokens_.next();
    result.alignment = std::max(result.alignment, result.element);
    result.size = result.element;
    if (tokens_.take("[")) {
      result.size *= tokens_.peek() == "]" ? 0 : number();
      tokens_.expect("]");
    }
    return result;
  }

  Bits address_of(std::string_view name) const {
    const auto symbol = symbols_.find(name);
    if (symbol == symbols_.end()) {
      fail(Status::InvalidPtx, "unknown name '{}'", name);
    }
    return symbol->second;
  }

  Bits initial_value() {
    if (tokens_.peek() == "-" || (!tokens_.peek().empty() && is_digit(tokens_.peek()[0]))) {
      return number();
    }
    const bool is_generic = tokens_.take("generic") && tokens_.take("(");
    const Bits address = address_of(tokens_.next());
    if (is_generic) {
      tokens_.expect(")");
    }
    return address + (tokens_.take("+") ? number() : 0);
  }

  void global_variable(Region::Kind kind) {
    const Declaration variable = declaration();
    std::byte* bytes = program_.variables.emplace_back(memory_.allocate(variable.size, kind)).get();
    std::memset(bytes, 0, variable.size);
    symbols_[variable.name] = reinterpret_cast<Bits>(bytes);
    if (!tokens_.take("=")) {
      return;
    }
    const bool is_list = tokens_.take("{");
    std::size_t offset = 0;
    do {
      const Bits value = initial_value();
      std::memcpy(bytes + offset, &value, variable.element);
      offset += variable.element;
    } while (offset < variable.size && tokens_.take(","));
    if (is_list) {
      tokens_.expect("}");
    }
  }

  void declare_registers() {
    tokens_.next();
    do {
      const std::string_view name = tokens_.next();
      if (tokens_.take("<")) {
        families_.insert(name);
        number();
        tokens_.expect(">");
      } else if (registers_.emplace(name, program_.registers).second) {
        ++program_.registers;
      }
    } while (tokens_.take(","));
  }

  void directive(std::string_view word) {
    if (word == ".version" || word == ".address_size" || word == ".pragma") {
      tokens_.skip_line();
      return;
    }
    if (word == ".global" || word == ".const") {
      global_variable(word == ".const" ? Region::Constant : Region::Device);
    } else if (word == ".shared" || word == ".local") {
      const Declaration variable = declaration();
      symbols_[variable.name] =
          place(variable, word == ".shared" ? shared_end_ : program_.local_bytes);
    } else if (word == ".reg") {
      declare_registers();
    } else {
      fail(Status::InvalidPtx, "unknown directive '{}'", word);
    }
    tokens_.expect(";");
  }

  void kernel() {
    program_.name = tokens_.next();
    tokens_.expect("(");
    while (tokens_.take(".param")) {
      const Declaration parameter = declaration();
      const std::size_t offset = place(parameter, program_.parameter_bytes);
      symbols_[parameter.name] = offset;
      program_.parameters.push_back({offset, parameter.size});
      tokens_.take(",");
    }
    tokens_.expect(")");
    while (tokens_.peek().starts_with('.')) {
      const std::string_view word = tokens_.next();
      Bits product = number();
      while (tokens_.take(",")) {
        product *= number();
      }
      if (word == ".maxntid" || word == ".reqntid") {
        program_.most_threads = product;
      } else if (word != ".minnctapersm" && word != ".maxnreg") {
        fail(Status::InvalidPtx, "unknown directive '{}'", word);
      }
    }
    tokens_.expect("{");
    scope();
    decode("ret", program_.code.emplace_back(), {});
  }

  void scope() {
    while (!tokens_.take("}")) {
      const std::string_view word = tokens_.next();
      if (word == "{") {
        scope();
      } else if (word.starts_with('.') || word.empty()) {
        directive(word);
      } else if (!tokens_.take(":")) {
        instruction(word);
      } else if (tokens_.take(".branchtargets")) {
        do {
          tables_[word].push_back(tokens_.next());
        } while (tokens_.take(","));
        tokens_.expect(";");
      } else {
        symbols_[word] = program_.code.size();
      }
    }
  }

  // Numbered registers get a slot when they are first used, so that neighbours in time share lines.
  std::optional<std::uint32_t> register_named(std::string_view name) {
    std::string key(name);
    if (const auto known = registers_.find(key); known != registers_.end()) {
      return known->second;
    }
    if (!families_.contains(name.substr(0, name.find_last_not_of("0123456789") + 1))) {
      return std::nullopt;
    }
    return registers_[std::move(key)] = program_.registers++;
  }

  void add_use(std::string_view name) {
    std::vector<Operand>& operands = program_.code.back().operands;
    uses_.push_back({name, program_.code.size() - 1, operands.size()});
    operands.emplace_back();
  }

  void operand() {
    std::vector<Operand>& operands = program_.code.back().operands;
    const bool is_negated = tokens_.take("!");
    if (tokens_.peek() == "-" || (!tokens_.peek().empty() && is_digit(tokens_.peek()[0]))) {
      operands.push_back({.constant = number()});
    } else if (const std::string_view name = tokens_.next(); tables_.contains(name)) {
      std::ranges::for_each(tables_[name], [this](std::string_view label) { add_use(label); });
    } else if (const std::optional<std::uint32_t> slot = register_named(name)) {
      operands.push_back({.slot = *slot});
    } else {
      add_use(name);
    }
    operands.back().constant += (is_negated ? 1 : 0) + (tokens_.take("+") ? number() : 0);
  }

  void instruction(std::string_view opcode) {
    Instruction& instruction = program_.code.emplace_back();
    instruction.line = line();
    if (opcode == "@") {
      instruction.is_guard_negated = tokens_.take("!");
      const std::optional<std::uint32_t> guard = register_named(tokens_.next());
      if (!guard) {
        fail(Status::InvalidPtx, "the guard is not a register");
      }
      instruction.guard = *guard;
      opcode = tokens_.next();
    }
    std::vector<unsigned> widths;
    while (!tokens_.take(";")) {
      const std::string_view closing = tokens_.take("{") ? "}" : tokens_.take("[") ? "]" : "";
      widths.push_back(0);
      do {
        operand();
        ++widths.back();
      } while (tokens_.take(closing == "}" ? "," : "|"));
      // As in [map, {column, row}].
      if (closing == "]" && tokens_.take(",")) {
        tokens_.expect("{");
        do {
          operand();
        } while (tokens_.take(","));
        tokens_.expect("}");
      }
      if (!closing.empty()) {
        tokens_.expect(closing);
      }
      if (tokens_.peek() != ";") {
        tokens_.expect(",");
      }
    }
    decode(opcode, instruction, std::move(widths));
  }

  void decode(std::string_view opcode, Instruction& instruction, std::vector<unsigned> widths) {
    Statement statement(opcode, instruction, std::move(widths));
    for (const auto decoder : kDecoders) {
      if (instruction.step == nullptr) {
        decoder(statement);
      }
    }
    if (!statement.is_decoded()) {
      fail(Status::InvalidPtx, "unknown instruction '{}' with {} operands", opcode,
           statement.widths.size());
    }
    if (statement.name == "wgmma") {
      program_.uses_async_proxy = true;
      if (target_ != "sm_90a") {
        fail(Status::InvalidPtx, "wgmma needs the target sm_90a, not {}", target_);
      }
    }
  }

  void resolve() {
    if (shared_end_ - kSharedStart > kMostStaticSharedMemory) {
      fail(Status::InvalidPtx, "{} bytes of static shared memory exceed the limit of {}",
           shared_end_ - kSharedStart, kMostStaticSharedMemory);
    }
    if (program_.parameter_bytes > kMostParameterBytes) {
      fail(Status::InvalidPtx, "{} bytes of parameters exceed the limit of {}",
           program_.parameter_bytes, kMostParameterBytes);
    }
    for (const Declaration& variable : dynamic_) {
      shared_end_ = align_up(shared_end_, variable.alignment);
    }
    for (const Declaration& variable : dynamic_) {
      symbols_[variable.name] = shared_end_;
    }
    program_.static_shared_bytes = shared_end_ - kSharedStart;
    for (const Use& use : uses_) {
      program_.code[use.instruction].operands[use.operand].constant += address_of(use.name);
    }
  }

  Program& program_;
  Memory& memory_;
  Tokens tokens_;
  std::string_view target_;
  std::unordered_map<std::string, std::uint32_t> registers_ = {{"_", kSink}, {"%laneid", kLane}};
  std::unordered_set<std::string_view> families_;
  std::unordered_map<std::string_view, Bits> symbols_;
  std::unordered_map<std::string_view, std::vector<std::string_view>> tables_;
  std::vector<Declaration> dynamic_;
  std::vector<Use> uses_;
  std::size_t shared_end_ = kSharedStart;
};

}  // namespace

Program parse(std::string text, Memory& memory) {
  Program program{.text = std::move(text)};
  Parser parser(program, memory);
  try {
    parser.module();
  } catch (const Fault& fault) {
    fail(fault.status, "{} (PTX {})", fault.what(), quote(program, parser.line()));
  }
  return program;
}

std::string quote(const Program& program, std::uint32_t line) {
  constexpr std::size_t kLongest = 100;
  std::string_view rest = program.text;
  for (std::uint32_t skipped = 1; skipped < line; ++skipped) {
    rest.remove_prefix(rest.find('\n') + 1);
  }
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  return fmt::format("line {}: {}", line, rest.substr(0, std::min(rest.find('\n'), kLongest)));
}

}  // namespace anymetal::simulator
