// The one serializer of models. Pickles and model files hold these bytes.
#pragma once

#include <string>
#include <string_view>

#include "model/model.hpp"

namespace condex {

std::string serialize(const Model& model);

// Throws FormatError, saying whether the bytes are empty, foreign, cut short, damaged or too new.
Model deserialize(std::string_view bytes);

}  // namespace condex
