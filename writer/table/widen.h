#pragma once

#include <memory>

#include <arrow/type_fwd.h>

namespace quire::writer {

/// The field that holds every value of both without loss, as close to `table` as it can be, and
/// under its name. Null if there is none.
std::shared_ptr<arrow::Field> Widen(const std::shared_ptr<arrow::Field>& table,
                                    const arrow::Field& incoming);

}  // namespace quire::writer
