// Shows a kernel's argument or tiling as text. No std::string, as users choose their ABI.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace sim {

// The compiler gives each plain struct of the user's a method that names its fields.
template <typename T, typename = void>
constexpr bool has_fields = false;
template <typename T>
constexpr bool has_fields<T, std::void_t<decltype(&T::sim_fields)>> = true;

class Printer {
 public:
  virtual void text(const char* text) = 0;
  virtual void number(long double number) = 0;
  virtual void words(const void* bytes, size_t count) = 0;  // for what has no names

  template <typename T>
  void value(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      number(static_cast<long double>(value));
    } else if constexpr (std::is_array_v<T>) {
      for (size_t i = 0; i < std::extent_v<T> && i < kMaxElements; ++i) {
        text(i == 0 ? "[" : ", ");
        this->value(value[i]);
      }
      text(std::extent_v<T> > kMaxElements ? ", ...]" : "]");
    } else if constexpr (has_fields<T>) {
      separator_ = "{";
      value.sim_fields(*this);
      text("}");
    } else if constexpr (std::is_convertible_v<const T&, float>) {
      number(static_cast<float>(value));
    } else {
      words(const_cast<const std::remove_cv_t<T>*>(__builtin_addressof(value)), sizeof value);
    }
  }

  template <typename T>
  void field(const char* name, const T& value) {
    text(separator_);
    text(name);
    text("=");
    this->value(value);
    separator_ = ", ";
  }

 protected:
  ~Printer() = default;

 private:
  static constexpr size_t kMaxElements = 8;
  const char* separator_ = "";
};

using Print = void (*)(Printer& printer, const void* value);

template <typename T>
void print_as(Printer& printer, const void* value) {
  printer.value(*static_cast<const T*>(value));
}

}  // namespace sim
