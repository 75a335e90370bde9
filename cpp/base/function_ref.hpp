// A non-owning reference to a callable: std::function without its allocation, until C++26's
// std::function_ref is available.
#pragma once

#include <concepts>
#include <utility>

namespace condex {

template <class Signature>
class FunctionRef;

template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <std::invocable<Args...> Callable>
  FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* target, Args... args) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace condex
