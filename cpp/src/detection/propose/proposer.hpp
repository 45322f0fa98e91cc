// The first stage: a proposer finds the positions at which a class may score above its threshold.
#pragma once

#include "detection/propose/scan.hpp"

namespace sparselets::detail {

class Proposer {
 public:
  // Gives a tile the candidates of some classes. It may leave that to the scan, which all
  // proposers share, since their classes share banks.
  virtual void propose(GrammarScan& scan, int tile, const std::vector<int>& models) const = 0;

 protected:
  ~Proposer() = default;
};

const Proposer& proposer_of(ProposerKind kind);

// Gives some tiles their candidates, and the peaks of their filters' responses.
void propose(Search& search, const std::vector<std::size_t>& tiles, DetectProfile& profile);

}  // namespace sparselets::detail
