// Teams whose members talk through Python, and the tables that they share.

#include "base/team.hpp"

#include <algorithm>
#include <memory>
#include <string>

#include "bindings/bindings.hpp"
#include "data/table.hpp"

namespace condex::bindings {
namespace {

// Calls the methods of a condex._team.Team.
class PythonTeam final : public Team {
 public:
  explicit PythonTeam(py::object team) : team_(std::move(team)) {}

  bool has_others() const override { return true; }
  void sum(std::span<double> values) const override { reduce("sum", values); }
  void sum(std::span<std::uint64_t> values) const override { reduce("sum", values); }
  void maximize(std::span<double> values) const override { reduce("maximum", values); }

  std::vector<std::string> share(std::string message) const override {
    const AcquireGil gil;
    return team_.attr("share")(py::bytes(std::exchange(message, {})))
        .cast<std::vector<std::string>>();
  }

 private:
  template <class T>
  void reduce(const char* method, std::span<T> values) const {
    const AcquireGil gil;
    const auto result = team_.attr(method)(to_array(values)).template cast<Array<T>>();
    if (result.size() != std::ssize(values)) fail("the team's answer has a wrong size");
    std::ranges::copy(view(result), values.begin());
  }

  py::object team_;
};

Table joined(const py::list& tables) {
  Pieces pieces;
  for (const py::handle item : tables) {
    const auto& table = item.cast<const Table&>();
    if (&table.piece(0) != &table) fail("a piece of a table cannot be in pieces");
    if (!pieces.tables.empty() && table.width != pieces.tables.front()->width) {
      fail("the partitions of X differ in their number of columns");
    }
    pieces.tables.push_back(&table);
    pieces.starts.push_back(pieces.starts.back() + table.rows);
    pieces.all_sparse = pieces.all_sparse && table.is_sparse();
  }
  if (pieces.tables.empty()) fail("X has no partitions");
  const Index rows = pieces.starts.back();
  const Index width = pieces.tables.front()->width;
  return {rows, width, std::move(pieces)};
}

// `places` says which of the team's `partitions` each piece is.
Table shared(const py::list& tables, const Team& team, const std::vector<Index>& places,
             Index partitions) {
  Table table = joined(tables);
  const Pieces& pieces = std::get<Pieces>(table.storage);
  if (places.size() != tables.size() || !std::ranges::is_sorted(places) || places.front() < 0 ||
      places.back() >= partitions) {
    fail("each piece needs a place among the partitions, in order");
  }
  std::vector<Placement::Run> runs;
  for (Index p = 0; p < table.pieces(); ++p) {
    if (pieces.rows(p).size() > 0) runs.push_back({places[p], pieces.rows(p)});
  }
  table.placement = std::make_shared<Placement>(team, partitions, std::move(runs));
  return table;
}

}  // namespace

void bind_team(py::module_& module) {
  py::class_<Team>(module, "Team").def(py::init([](py::object team) -> std::unique_ptr<Team> {
    return std::make_unique<PythonTeam>(std::move(team));
  }));
  module.def("joined_table", joined, "tables"_a, py::keep_alive<0, 1>());
  module.def("shared_table", shared, "tables"_a, "team"_a, "places"_a, "partitions"_a,
             py::keep_alive<0, 1>(), py::keep_alive<0, 2>());
}

}  // namespace condex::bindings
