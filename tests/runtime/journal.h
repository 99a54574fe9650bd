// How a recording driver writes down its calls, each as a line of JSON.
#pragma once

#include <string>

inline std::string journal;

inline void record(const char* call, int device, const std::string& fields) {
  journal += std::string("{\"call\":\"") + call + "\",\"device\":" + std::to_string(device) + fields + "}\n";
}

template <typename T>
std::string field(const char* name, T value) {
  return std::string(",\"") + name + "\":" + std::to_string(value);
}

template <typename Item>
std::string list(const char* name, size_t count, const Item& item) {
  std::string text = std::string(",\"") + name + "\":[";
  for (size_t i = 0; i < count; ++i) text += (i ? "," : "") + std::to_string(item(i));
  return text + "]";
}

extern "C" [[gnu::used]] inline const char* take_journal() {
  static std::string taken;
  taken.clear();
  taken.swap(journal);
  return taken.c_str();
}
