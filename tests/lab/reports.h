#pragma once

#include <string>

#include "tests/lab/lab.h"

// What the lab says about itself: JSON objects, one a line, or the same for people.

namespace ibfab::lab {

enum class Format { kText, kJson };

std::string InfoReport(Lab& lab, Format format);
std::string NodesReport(Lab& lab, const Fabric& fabric, Format format);
std::string CountersReport(const Counters& counters, Format format);
// A line for each register that the fabric's devices have had written.
std::string WritesReport(Lab& lab, const Fabric& fabric, Format format);

}  // namespace ibfab::lab
