#include "support/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <utility>

namespace tegula {
namespace {

thread_local const Environment* in_force = nullptr;

}  // namespace

Environment::Environment() : letters_(std::make_shared<std::string>()) {
  for (char** entry = entries(); entry && *entry; ++entry) letters_->append(*entry, std::strlen(*entry) + 1);
  for (size_t at = 0; at < letters_->size(); at = letters_->find('\0', at) + 1) entries_.push_back(&(*letters_)[at]);
  entries_.push_back(nullptr);
}

Environment::Scope::Scope(const Environment* copy) : outer_(std::exchange(in_force, copy)) {}

Environment::Scope::~Scope() { in_force = outer_; }

const Environment* Environment::current() { return in_force; }

char** Environment::entries() { return in_force ? const_cast<char**>(in_force->entries_.data()) : environ; }

const char* Environment::find(const char* name) {
  if (!in_force) return std::getenv(name);
  size_t length = std::strlen(name);
  for (char** entry = entries(); *entry; ++entry)
    if (std::strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  return nullptr;
}

}  // namespace tegula
