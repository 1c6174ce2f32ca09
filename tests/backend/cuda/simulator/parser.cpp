// Turns the text of a module into a Program.

#include <algorithm>
#include <charconv>
#include <cstring>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "calls.h"
#include "fault.h"
#include "statement.h"
#include "tokens.h"

namespace anymetal::simulator {
namespace {

constexpr std::size_t kMostStaticSharedMemory = 48 * 1024;
constexpr std::size_t kMostParameterBytes = 4096;
constexpr Bits kNewestTarget = 90;

constexpr std::array kDecoders = {decode_integer,   decode_float, decode_access,
                                  decode_control,   decode_warp,  decode_matrix,
                                  decode_bulk_copy, decode_copy,  decode_wgmma};

bool is_digit(char character) { return character >= '0' && character <= '9'; }

Bits number_in(std::string_view word) {
  const bool is_hexadecimal =
      word.starts_with("0x") || word.starts_with("0f") || word.starts_with("0d");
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

std::unordered_map<std::string, std::uint32_t> special_registers() {
  std::unordered_map<std::string, std::uint32_t> registers = {
      {"_", kSink}, {"%laneid", kLane}, {"%clock", kLane}};
  for (const auto& [name, first] : {std::pair{"%tid", kThreadId},
                                    {"%ntid", kBlockSize},
                                    {"%ctaid", kBlockId},
                                    {"%nctaid", kGridSize}}) {
    for (unsigned axis = 0; axis < 3; ++axis) {
      registers[fmt::format("{}.{}", name, "xyz"[axis])] = first + axis;
    }
  }
  return registers;
}

class Parser {
 public:
  Parser(Program& program, Memory& memory)
      : program_(program), memory_(memory), tokens_(program.text) {}

  std::uint32_t line() const { return line_of_use_.value_or(tokens_.line()); }

  void module() {
    while (!tokens_.peek().empty()) {
      const std::string_view word = tokens_.next();
      if (word == ".target") {
        target();
      } else if (word == ".entry" && program_.name.empty()) {
        kernel();
      } else if (word == ".func" || (word == ".extern" && tokens_.take(".func"))) {
        function();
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

  // What each thread has a copy of. All but the variables of a call lie in the function's frame.
  struct Variable {
    enum Kind : std::uint8_t { Local, Input, Result, OfCall };

    std::string_view name;
    Kind kind;
    Extent extent;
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
    } else if (word == ".shared") {
      const Declaration variable = declaration();
      symbols_[variable.name] = place(variable, shared_end_);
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
    Function kernel;
    body(kernel);
    program_.functions[kKernel] = std::move(kernel);
  }

  Extent add_to_frame(Function& function, Variable::Kind kind) {
    const Declaration variable = declaration();
    const Extent extent{place(variable, function.frame_bytes), variable.size};
    function.frame_alignment = std::max(function.frame_alignment, variable.alignment);
    variables_.push_back({variable.name, kind, extent});
    return extent;
  }

  std::vector<Extent> formals(Function& function, Variable::Kind kind) {
    std::vector<Extent> extents;
    if (tokens_.take("(")) {
      while (tokens_.take(".param")) {
        extents.push_back(add_to_frame(function, kind));
        tokens_.take(",");
      }
      tokens_.expect(")");
    }
    return extents;
  }

  void function() {
    Function function;
    function.results = formals(function, Variable::Result);
    const std::string_view name = tokens_.next();
    function.name = name;
    function.inputs = formals(function, Variable::Input);
    function.returns = !tokens_.take(".noreturn");
    const auto [known, is_new] = functions_.emplace(name, program_.functions.size());
    const std::size_t index = known->second;
    if (is_new) {
      program_.functions.push_back(function);
    }
    const Function& earlier = program_.functions[index];
    if (earlier.results != function.results || earlier.inputs != function.inputs) {
      fail(Status::InvalidPtx, "'{}' was declared with other parameters", name);
    }
    if (!tokens_.take(";")) {
      if (earlier.entry) {
        fail(Status::InvalidPtx, "'{}' is defined twice", name);
      }
      body(function);
      program_.functions[index] = std::move(function);
    }
    variables_.clear();
  }

  // Registers, labels and tables belong to one function; the next uses the same names.
  void body(Function& function) {
    registers_ = special_registers();
    families_.clear();
    labels_.clear();
    tables_.clear();
    arguments_end_ = program_.argument_bytes;
    function.entry = program_.code.size();
    function.registers.offset = program_.registers;
    tokens_.expect("{");
    scope(function);
    decode("ret", program_.code.emplace_back(), {});
    program_.code.back().line = line();
    function.registers.size = program_.registers - function.registers.offset;
    std::erase_if(uses_, [&](const Use& use) {
      const auto label = labels_.find(use.name);
      if (use.instruction < function.entry || label == labels_.end()) {
        return false;
      }
      program_.code[use.instruction].operands[use.operand].constant += label->second;
      return true;
    });
  }

  void declare_for_call() {
    const Declaration variable = declaration();
    const Extent extent{place(variable, arguments_end_), variable.size};
    program_.argument_bytes = std::max(program_.argument_bytes, arguments_end_);
    variables_.push_back({variable.name, Variable::OfCall, extent});
    program_.code.push_back({.step = forget_argument,
                             .operands = {{.constant = extent.offset}, {.constant = extent.size}},
                             .line = line()});
  }

  void scope(Function& function) {
    const std::size_t outer_variables = variables_.size();
    const std::size_t outer_arguments_end = arguments_end_;
    while (!tokens_.take("}")) {
      const std::string_view word = tokens_.next();
      if (word == "{") {
        scope(function);
      } else if (word == ".reg") {
        declare_registers();
        tokens_.expect(";");
      } else if (word == ".local") {
        add_to_frame(function, Variable::Local);
        tokens_.expect(";");
      } else if (word == ".param") {
        declare_for_call();
        tokens_.expect(";");
      } else if (word.starts_with('.') || word.empty()) {
        directive(word);
      } else if (!tokens_.take(":")) {
        instruction(word, function);
      } else if (tokens_.take(".branchtargets")) {
        do {
          tables_[word].push_back(tokens_.next());
        } while (tokens_.take(","));
        tokens_.expect(";");
      } else {
        labels_[word] = program_.code.size();
      }
    }
    variables_.resize(outer_variables);
    arguments_end_ = outer_arguments_end;
  }

  const Variable* variable_named(std::string_view name) const {
    const auto found =
        std::ranges::find(variables_.rbegin(), variables_.rend(), name, &Variable::name);
    return found == variables_.rend() ? nullptr : &*found;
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
    } else if (const Variable* variable = variable_named(name)) {
      operands.push_back(
          {variable->kind == Variable::OfCall ? kZero : kFrame, variable->extent.offset});
      parameter_ = variable->kind == Variable::Local ? nullptr : variable;
    } else {
      add_use(name);
    }
    operands.back().constant += (is_negated ? 1 : 0) + (tokens_.take("+") ? number() : 0);
  }

  std::vector<Extent> actuals() {
    std::vector<Extent> extents;
    if (tokens_.take("(")) {
      while (!tokens_.take(")")) {
        const std::string_view name = tokens_.next();
        const Variable* variable = variable_named(name);
        if (variable == nullptr || variable->kind != Variable::OfCall) {
          fail(Status::InvalidPtx, "'{}' is not a .param variable of the call", name);
        }
        extents.push_back(variable->extent);
        tokens_.take(",");
      }
    }
    return extents;
  }

  // As in call (result), function, (first, second);
  void call(Instruction& instruction, Function& caller) {
    const std::vector<Extent> results = actuals();
    tokens_.take(",");
    const std::string_view name = tokens_.next();
    const auto callee = functions_.find(name);
    if (callee == functions_.end()) {
      fail(Status::InvalidPtx, "no function '{}' has been declared", name);
    }
    tokens_.take(",");
    const std::vector<Extent> inputs = actuals();
    tokens_.expect(";");
    decode_call(instruction, program_, callee->second, inputs, results);
    caller.calls.push_back(program_.code.size() - 1);
  }

  // Points an ld.param or st.param at where `variable` really is. Anything else may only take the
  // address of an input or a result, which is a local one.
  static void bind(const Variable& variable, std::string_view opcode, Instruction& in) {
    const bool is_load = opcode.starts_with("ld.");
    if (in.space != Space::Parameter || !(is_load || opcode.starts_with("st."))) {
      if (variable.kind == Variable::OfCall) {
        fail(Status::InvalidPtx, "'{}' has no address", variable.name);
      }
      return;
    }
    if (variable.kind == (is_load ? Variable::Result : Variable::Input)) {
      fail(Status::InvalidPtx, "'{}' cannot be {}", variable.name, is_load ? "read" : "written");
    }
    const Operand& address = is_load ? in.operands.back() : in[0];
    const std::size_t offset = address.constant - variable.extent.offset;
    const std::size_t size = (in.operands.size() - 1) * in.type.bytes();
    if (offset > variable.extent.size || size > variable.extent.size - offset) {
      fail(Status::InvalidPtx, "{} bytes at {} lie outside '{}', which has {}", size,
           static_cast<std::int64_t>(offset), variable.name, variable.extent.size);
    }
    in.space = variable.kind == Variable::OfCall ? Space::Argument : Space::Local;
  }

  void instruction(std::string_view opcode, Function& function) {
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
    if (opcode == "call" || opcode == "call.uni") {
      call(instruction, function);
      return;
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
    if (const Variable* parameter = std::exchange(parameter_, nullptr)) {
      bind(*parameter, opcode, instruction);
    }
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
    program_.may_start_early = program_.may_start_early || statement.name == "griddepcontrol";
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
      line_of_use_ = program_.code[use.instruction].line;
      program_.code[use.instruction].operands[use.operand].constant += address_of(use.name);
    }
  }

  Program& program_;
  Memory& memory_;
  Tokens tokens_;
  std::string_view target_;
  std::unordered_map<std::string_view, Bits> symbols_;
  std::unordered_map<std::string_view, std::size_t> functions_;
  std::vector<Declaration> dynamic_;
  std::vector<Use> uses_;
  std::optional<std::uint32_t> line_of_use_;  // Of the one that is being resolved.
  std::size_t shared_end_ = kSharedStart;

  // Of the function that is being read.
  std::unordered_map<std::string, std::uint32_t> registers_;
  std::unordered_set<std::string_view> families_;
  std::unordered_map<std::string_view, std::size_t> labels_;
  std::unordered_map<std::string_view, std::vector<std::string_view>> tables_;
  std::vector<Variable> variables_;
  std::size_t arguments_end_ = 0;
  const Variable* parameter_ = nullptr;  // If the instruction that is being read names one.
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
  program.local_bytes = deepest_stack(program);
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
