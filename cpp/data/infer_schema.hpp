// The schema that a table defines.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/schema.hpp"
#include "data/table.hpp"

namespace condex {

// Text columns and those listed in `categorical` become categories, whose levels are the labels
// that occur in any piece of any member's table. `names` may be empty. Throws InputError if a
// column holds text in one piece and numbers in another.
Schema infer_schema(const Table& table, std::vector<std::string> names,
                    std::span<const Index> categorical);

}  // namespace condex
