#include "bindings/times.hpp"

#include <datetime.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "data/iso_date.hpp"

namespace condex::bindings {
namespace {

constexpr std::int64_t kMicroseconds = 1'000'000;
constexpr std::int64_t kNotATime = std::numeric_limits<std::int64_t>::min();

// What reading needs from Python. It is set when the module is imported, and never freed.
struct Names {
  PyTypeObject* datetime64;
  PyTypeObject* timedelta64;
  PyObject* utcoffset;
  PyObject* to_datetime64;
  PyObject* to_timedelta64;
};
Names names{};

// NumPy's PyDatetimeScalarObject and PyTimedeltaScalarObject, which are part of its stable ABI.
struct NumpyTime {
  PyObject head;
  std::int64_t ticks;
  int unit;
  int multiple;
};

py::object owned(PyObject* result) {
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

double numpy_seconds(py::handle value, bool is_date) {
  // NumPy's numbers for its units: weeks to minutes, and then seconds to attoseconds.
  constexpr int kWeek = 2;
  constexpr int kSecond = 7;
  constexpr int kAttosecond = 13;
  constexpr std::array<double, 5> kLengths{7 * kSecondsPerDay, 0, kSecondsPerDay, 3600, 60};
  const auto& time = *reinterpret_cast<const NumpyTime*>(value.ptr());
  if (time.ticks == kNotATime) return kMissing;
  if (time.unit < kWeek || time.unit > kAttosecond || time.multiple != 1) {
    // Months, years and multiples such as 10ms are left to NumPy.
    const py::object own = py::module_::import("numpy").attr("datetime_data")(value.attr("dtype"));
    const bool is_short = time.unit > kSecond && time.unit <= kAttosecond;
    const std::string unit = is_short ? own[py::int_(0)].cast<std::string>() : "s";
    return numpy_seconds(value.attr("astype")(concat(is_date ? "M" : "m", "8[", unit, "]")),
                         is_date);
  }
  if (time.unit < kSecond) return static_cast<double>(time.ticks) * kLengths[time.unit - kWeek];
  std::int64_t per_second = 1;
  for (int unit = kSecond; unit < time.unit; ++unit) per_second *= 1000;
  return seconds_of(time.ticks, per_second);
}

// pandas' subclasses hold nanoseconds and years that their bases cannot.
std::optional<double> pandas_seconds(PyObject* value, PyObject* conversion, PyTypeObject* result) {
  PyObject* method = nullptr;
  if (PyObject_GetOptionalAttr(value, conversion, &method) < 0) throw py::error_already_set();
  if (method == nullptr) return std::nullopt;
  const py::object converted = owned(PyObject_CallNoArgs(owned(method).ptr()));
  if (!Py_IS_TYPE(converted.ptr(), result)) return std::nullopt;
  return numpy_seconds(converted, result == names.datetime64);
}

std::int64_t whole_seconds(PyObject* delta) {
  return kSecondsPerDay * PyDateTime_DELTA_GET_DAYS(delta) + PyDateTime_DELTA_GET_SECONDS(delta);
}

std::int64_t midnight(PyObject* date) {
  return kSecondsPerDay *
         days_of(PyDateTime_GET_YEAR(date), PyDateTime_GET_MONTH(date), PyDateTime_GET_DAY(date));
}

constexpr std::int64_t clock_ticks(std::int64_t hour, int minute, int second, int microsecond) {
  return ((hour * 60 + minute) * 60 + second) * kMicroseconds + microsecond;
}

// In microseconds. `date` is a datetime or None.
std::optional<std::int64_t> utc_offset(PyObject* zone, PyObject* date) {
  if (zone == Py_None) return std::nullopt;
  const py::object offset = owned(PyObject_CallMethodOneArg(zone, names.utcoffset, date));
  if (!PyDelta_Check(offset.ptr())) return std::nullopt;
  return whole_seconds(offset.ptr()) * kMicroseconds +
         PyDateTime_DELTA_GET_MICROSECONDS(offset.ptr());
}

Time read_datetime(PyObject* value) {
  PyObject* zone = PyDateTime_DATE_GET_TZINFO(value);
  if (!PyDateTime_CheckExact(value)) {
    if (const auto seconds = pandas_seconds(value, names.to_datetime64, names.datetime64)) {
      return {*seconds, zone == Py_None ? Form::naive_date : Form::aware_date};
    }
  }
  const auto offset = utc_offset(zone, value);
  const std::int64_t ticks =
      midnight(value) * kMicroseconds - offset.value_or(0) +
      clock_ticks(PyDateTime_DATE_GET_HOUR(value), PyDateTime_DATE_GET_MINUTE(value),
                  PyDateTime_DATE_GET_SECOND(value), PyDateTime_DATE_GET_MICROSECOND(value));
  return {seconds_of(ticks, kMicroseconds), offset ? Form::aware_date : Form::naive_date};
}

double duration_seconds(PyObject* value) {
  if (!PyDelta_CheckExact(value)) {
    if (const auto seconds = pandas_seconds(value, names.to_timedelta64, names.timedelta64)) {
      return *seconds;
    }
  }
  return static_cast<double>(whole_seconds(value)) +
         seconds_of(PyDateTime_DELTA_GET_MICROSECONDS(value), kMicroseconds);
}

// A zone's offset is that on the first day of 1970.
double seconds_since_midnight(PyObject* time) {
  PyObject* zone = PyDateTime_TIME_GET_TZINFO(time);
  const int hour = PyDateTime_TIME_GET_HOUR(time);
  const int minute = PyDateTime_TIME_GET_MINUTE(time);
  const int second = PyDateTime_TIME_GET_SECOND(time);
  const int microsecond = PyDateTime_TIME_GET_MICROSECOND(time);
  const py::object date = owned(PyDateTimeAPI->DateTime_FromDateAndTime(
      1970, 1, 1, hour, minute, second, microsecond, zone, PyDateTimeAPI->DateTimeType));
  return read_datetime(date.ptr()).seconds;
}

// None unless every text is a date or empty. Else the seconds, and each one's offset or NaN.
py::object parse_dates(const py::list& texts) {
  const auto count = static_cast<Index>(texts.size());
  Array<double> seconds(count);
  Array<double> offsets(count);
  for (Index i = 0; i < count; ++i) {
    const auto text = texts[i].cast<std::string_view>();
    const std::optional<Timestamp> date = parse_iso_date(text);
    if (!date && !text.empty()) return py::none();
    seconds.mutable_data()[i] = date ? date->seconds : kMissing;
    offsets.mutable_data()[i] = date && date->offset ? *date->offset : kMissing;
  }
  return py::make_tuple(seconds, offsets);
}

// NumPy's own conversion to seconds overflows within a second of the earliest time.
Array<double> seconds_of_ticks(const Array<std::int64_t>& ticks, std::int64_t per_second) {
  if (per_second < 1) fail("a second has at least one tick");
  Array<double> seconds(std::vector<py::ssize_t>(ticks.shape(), ticks.shape() + ticks.ndim()));
  std::ranges::transform(view(ticks), seconds.mutable_data(), [&](std::int64_t tick) {
    return tick == kNotATime ? kMissing : seconds_of(tick, per_second);
  });
  return seconds;
}

py::object time_or_none(py::handle value) {
  const std::optional<Time> time = read_time(value);
  return time ? py::object(py::make_tuple(time->seconds, time->form)) : py::none();
}

}  // namespace

std::optional<Time> read_time(py::handle value) {
  PyObject* object = value.ptr();
  if (Py_IS_TYPE(object, names.datetime64))
    return Time{numpy_seconds(value, true), Form::naive_date};
  if (Py_IS_TYPE(object, names.timedelta64))
    return Time{numpy_seconds(value, false), Form::duration};
  if (PyDateTime_Check(object)) return read_datetime(object);
  if (PyDate_Check(object)) return Time{static_cast<double>(midnight(object)), Form::naive_date};
  if (PyDelta_Check(object)) return Time{duration_seconds(object), Form::duration};
  if (PyTime_Check(object)) return Time{seconds_since_midnight(object), Form::duration};
  return std::nullopt;
}

void bind_times(py::module_& module) {
  PyDateTime_IMPORT;
  if (PyDateTimeAPI == nullptr) throw py::error_already_set();
  const auto numpy_type = [](const char* name) {
    py::object type = py::module_::import("numpy").attr(name);
    return reinterpret_cast<PyTypeObject*>(type.release().ptr());
  };
  const auto name = [](const char* text) {
    return owned(PyUnicode_InternFromString(text)).release().ptr();
  };
  names = {numpy_type("datetime64"), numpy_type("timedelta64"), name("utcoffset"),
           name("to_datetime64"), name("to_timedelta64")};
  module.def("read_time", time_or_none, "value"_a);
  module.def("seconds_of", seconds_of_ticks, "ticks"_a, "per_second"_a);
  module.def("parse_dates", parse_dates, "texts"_a);
}

}  // namespace condex::bindings
