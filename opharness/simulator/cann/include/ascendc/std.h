// AscendC::Std, the part of C++'s library that a kernel may use.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "ascendc/half.h"
#include "ascendc/types.h"

namespace AscendC::Std {

using std::add_const, std::add_cv, std::add_pointer, std::add_volatile;
using std::add_const_t, std::add_cv_t, std::add_pointer_t, std::add_volatile_t;
using std::add_lvalue_reference, std::add_rvalue_reference;
using std::add_lvalue_reference_t, std::add_rvalue_reference_t;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::decay, std::decay_t, std::declval, std::forward, std::move;
using std::index_sequence, std::integer_sequence, std::make_index_sequence,
    std::make_integer_sequence;
using std::is_array, std::is_base_of, std::is_const, std::is_convertible, std::is_integral;
using std::is_array_v, std::is_base_of_v, std::is_const_v, std::is_convertible_v,
    std::is_integral_v;
using std::is_pointer, std::is_reference, std::is_same, std::is_void;
using std::is_pointer_v, std::is_reference_v, std::is_same_v, std::is_void_v;
using std::remove_const, std::remove_cv, std::remove_pointer, std::remove_volatile;
using std::remove_const_t, std::remove_cv_t, std::remove_pointer_t, std::remove_volatile_t;
using std::remove_reference, std::remove_reference_t;

template <typename T, typename... Others>
constexpr bool is_one_of_v = sim::is_one_of<T, Others...>;

template <typename T>
constexpr bool is_floating_point_v =
    std::is_floating_point_v<T> || is_one_of_v<remove_cv_t<T>, half, bfloat16_t>;
template <typename T>
struct is_floating_point : bool_constant<is_floating_point_v<T>> {};

template <size_t value>
using Int = integral_constant<size_t, value>;

template <typename T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

// Not C++'s own, whose header would slow every kernel's build.
template <typename... T>
struct tuple {};
template <typename First, typename... Rest>
struct tuple<First, Rest...> {
  constexpr tuple() = default;
  constexpr tuple(const First& head, const Rest&... tail) : first(head), rest(tail...) {}

  First first{};
  tuple<Rest...> rest;
};

template <size_t index, typename Tuple, typename = decltype(declval<Tuple&>().rest)>
constexpr auto& get(Tuple&& values) {
  if constexpr (index == 0) {
    return values.first;
  } else {
    return Std::get<index - 1>(values.rest);
  }
}

template <typename... T>
constexpr tuple<T...> make_tuple(T... values) {
  return {values...};
}

template <typename Tuple>
struct tuple_size;
template <typename... T>
struct tuple_size<tuple<T...>> : Int<sizeof...(T)> {};
template <typename Tuple>
constexpr size_t tuple_size_v = tuple_size<remove_cv_t<Tuple>>::value;

template <size_t index, typename Tuple>
struct tuple_element {
  using type = remove_reference_t<decltype(Std::get<index>(declval<Tuple&>()))>;
};

}  // namespace AscendC::Std

namespace AscendC {

template <typename... T>
using Coord = Std::tuple<T...>;

template <typename... T>
constexpr Coord<T...> MakeCoord(const T&... values) {
  return {values...};
}

}  // namespace AscendC
