// Runs a fuzz target on each input of its corpus: a file with one input a line, in hexadecimal.

#include <vector>

#include "absl/strings/escaping.h"
#include "tests/fuzz/fuzz.h"

int main(int argc, char** argv) {
  ibfab::Require(argc == 2, "the corpus is the one argument");
  const absl::StatusOr<std::string> corpus = ibfab::ReadTextFile(argv[1]);
  ibfab::Require(corpus.ok() && !ibfab::ContentLines(*corpus).empty(), "the corpus has inputs");
  for (const ibfab::Line& line : ibfab::ContentLines(*corpus)) {
    std::fprintf(stderr, "%s:%d\n", argv[1], line.number);
    const std::string bytes = absl::HexStringToBytes(line.text);
    // Of exactly this size, so that a sanitizer sees a read past the end.
    const std::vector<uint8_t> input(bytes.begin(), bytes.end());
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
}
