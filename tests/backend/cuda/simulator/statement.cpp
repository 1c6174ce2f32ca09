#include "statement.h"

#include <algorithm>

namespace anymetal::simulator {

Statement::Statement(std::string_view opcode, Instruction& instruction,
                     std::vector<unsigned> widths)
    : name(opcode.substr(0, opcode.find('.'))),
      widths(std::move(widths)),
      instruction(instruction) {
  for (opcode.remove_prefix(name.size()); !opcode.empty();) {
    const std::string_view modifier = opcode.substr(1, opcode.find('.', 1) - 1);
    opcode.remove_prefix(modifier.size() + 1);
    if (const std::optional<Type> type = Type::named(modifier)) {
      types.push_back(*type);
    } else {
      modifiers_.push_back(modifier);
    }
  }
  if (!types.empty()) {
    instruction.type = types[0];
    instruction.source = types[types.size() > 1 ? 1 : 0];
  }
}

bool Statement::take(std::string_view modifier) { return std::erase(modifiers_, modifier) != 0; }

std::optional<unsigned> Statement::take_one_of(Names modifiers) {
  for (const std::string_view& modifier : modifiers) {
    if (take(modifier)) {
      return &modifier - modifiers.begin();
    }
  }
  return std::nullopt;
}

std::string_view Statement::take_starting(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix)) {
      take(modifier);
      return modifier;
    }
  }
  return {};
}

Space Statement::take_space() {
  if (take("shared::cta")) {
    return Space::Shared;
  }
  const auto space = take_one_of({"global", "const", "shared", "local", "param"});
  return space ? static_cast<Space>(*space + 1) : Space::Generic;
}

void Statement::runs(Step step, std::size_t operands) {
  if (instruction.operands.size() == operands) {
    instruction.step = step;
  }
}

void Statement::meets(Meeting meeting, std::size_t operands) {
  instruction.meeting = meeting;
  runs([](Thread& thread, const Instruction&) { thread.state = Thread::Meeting; }, operands);
}

void Statement::meets_members(Meeting meeting, std::size_t operands) {
  meets(meeting, operands);
  if (instruction.step != nullptr) {
    instruction.members = instruction.operands.back();
  }
}

}  // namespace anymetal::simulator
