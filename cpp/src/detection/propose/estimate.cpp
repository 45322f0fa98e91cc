#include "detection/propose/estimate.hpp"

#include <cmath>

namespace sparselets::detail {
namespace {

thread_local std::vector<AtomPlanes> planes_memory;

double& seconds_of(const Plan& plan, int source, DetectProfile& profile) {
  return plan.banks[plan.sources[source].bank]->role == Role::kRoot ? profile.roots : profile.parts;
}

// Repeats best_byte_moves at single positions.
class MoveFinder {
 public:
  MoveFinder(const ByteMoves& moves, std::ptrdiff_t phase_stride, std::ptrdiff_t cell_stride)
      : size_(moves.size()) {
    for (int i = 0; i < size_; ++i) {
      offsets[i] = moves[i].phase * phase_stride + moves[i].shift * cell_stride;
      keys_[i] = (255 - moves[i].cost) << 8 | i;  // the score above the number spares a branch
    }
  }

  int best(const std::uint8_t* in) const {
    int key = 0;
    for (int i = 0; i < size_; ++i) key = std::max(key, (in[offsets[i]] << 8) + keys_[i]);
    return key & 255;
  }

  std::ptrdiff_t offsets[2 * kMaxEstimatedReach + 1];

 private:
  int size_, keys_[2 * kMaxEstimatedReach + 1];
};

}  // namespace

Estimator::Estimator(TileResponses& features, const std::vector<Choice>& choices,
                     DetectProfile& profile)
    : s_(features.search), tile_(features.tile), profile_(profile), planes_(planes_memory) {
  const std::vector<AtomSource>& sources = s_.plan.sources;
  planes_.resize(std::max(planes_.size(), sources.size()));
  for (std::size_t i = 0; i < sources.size(); ++i) {
    planes_[i].reset(sources[i], *s_.plan.banks[sources[i].bank]->atoms);
  }
  positions_by_rule_.resize(s_.plan.grammar.rules.size());
  for (const Choice& choice : choices) ask_for_atoms(choice);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    planes_[i].compute(features);
    seconds_of(s_.plan, int(i), profile_) += watch_.lap();
  }
}

Rect Estimator::positions_of(int model, int component) const {
  const Rect domain = s_.plan.domain(model, s_.pyramid->extent(tile_.level));
  return s_.positions(model, rule(model, component), tile_.level, tile_.rect & domain);
}

void Estimator::ask_for_atoms(const Choice& choice) {
  const Grammar& g = s_.plan.grammar;
  const PointPlan& point = s_.plan.classes[choice.model].points[choice.point];
  const int reach = s_.plan.settings[choice.model].points[choice.point].reach;
  for (std::size_t component = 0; component < point.rules.size(); ++component) {
    const Rect rect = positions_of(choice.model, int(component));
    positions_by_rule_[g.number(rule(choice.model, int(component)))] = rect;
    if (rect.empty()) continue;
    for (const MixUse& use : point.rules[component].uses) {
      const AtomMix& mix = point.mixes[use.mix];
      const int step = planes_[mix.source].step();
      const Rect anchors =
          rect.read_by(use.shifts.rows(), use.shifts.cols()).moved(use.shifts.y0, use.shifts.x0);
      const Rect cells{step * anchors.y0, step * anchors.x0, step * anchors.y1, step * anchors.x1};
      planes_[mix.source].need(mix, cells, use.moves ? reach : 0);
    }
  }
}

void Estimator::mix(const PointPlan& point) {
  for (const MixUse& use : rule_->uses) {
    const AtomMix& mix = point.mixes[use.mix];
    AtomPlanes& planes = planes_[mix.source];
    if (planes.live.empty() || !planes.mix_rows(mix, use.first_row)) continue;
    seconds_of(s_.plan, mix.source, profile_) += watch_.lap();
  }
}

Estimator::TermScores Estimator::deform(const Term& term, const AtomPlanes& planes) const {
  if (planes.live.empty()) return {&planes, nullptr, term.on_padding};
  const std::ptrdiff_t plane = planes.plane_stride;
  const int step = planes.step();
  const std::uint8_t* responses = planes.responses(term.row);
  if (!term.moves()) {
    const ByteMove& y = term.y.moves[0];
    const ByteMove& x = term.x.moves[0];
    return {&planes,
            responses + (y.phase * step + x.phase) * plane + y.shift * planes.stride + x.shift,
            255};
  }
  const auto pass = kernels().bytes.best_byte_moves;
  std::uint8_t* columns = planes.scratch(term.row);
  int done = 0;
  for (const ByteMove& move : term.x.moves) {
    if (done >> move.phase & 1) continue;
    done |= 1 << move.phase;
    pass(responses + move.phase * plane, term.y.moves.begin(), term.y.moves.size(), step * plane,
         planes.stride, planes.size, columns + move.phase * plane);
  }
  std::uint8_t* best = columns + step * plane;
  const int peak =
      pass(columns, term.x.moves.begin(), term.x.moves.size(), plane, 1, planes.size, best);
  return {&planes, best, std::max<int>(peak, term.on_padding)};
}

void Estimator::add(const Term& term, const TermScores& scores) {
  const AtomPlanes& planes = *scores.planes;
  const Rect rect = positions_ & planes.live.moved(-term.y.shift, -term.x.shift);
  if (rect.empty()) return;
  kernels().bytes.add_bytes(
      scores.best + planes.index(rect.y0 + term.y.shift, rect.x0 + term.x.shift), planes.stride,
      rect.rows(), rect.x0 - positions_.x0, rect.x1 - positions_.x0, term.on_padding, term.weight,
      sums_ + (rect.y0 - positions_.y0) * stride_, stride_);
}

void Estimator::estimate(const Choice& choice, int component) {
  const Grammar& g = s_.plan.grammar;
  const ClassModel& m = g.models[choice.model];
  const PointPlan& point = s_.plan.classes[choice.model].points[choice.point];
  rule_ = &point.rules[component];
  positions_ = positions_by_rule_[g.number(rule(choice.model, component))];
  if (positions_.empty()) return;
  mix(point);

  bias_ = s_.bias(choice.model, rule(choice.model, component), tile_.level);
  for (const ChildPlan& child : rule_->children) {
    const Edge& e = g.edges[child.edge];
    bias_ += m.bias(e.bias, s_.level(tile_, e.octaves));
  }
  thread_local Buffer<Short> memory;
  stride_ = round_up<int>(positions_.cols(), kByteLine / sizeof(Short));
  sums_ = memory.reserve(positions_.rows() * stride_);
  std::fill_n(sums_, positions_.rows() * stride_, 0);
  terms_.clear();
  for (const Term& term : rule_->terms) {
    add(term, terms_.emplace_back(deform(term, planes_[point.mixes[term.mix].source])));
  }
  profile_.deformation += watch_.lap();
}

void Estimator::child(const ChildPlan& child, const std::vector<Screened>& positions,
                      std::vector<ChildEstimate>& found) const {
  const Edge& e = s_.plan.grammar.edges[child.edge];
  const EdgePlan& moves = s_.plan.edges[child.edge];
  found.resize(positions.size());
  for (std::size_t k = 0; k < found.size(); ++k) {
    found[k] = {child.on_padding, e.anchor_y(positions[k].y) - moves.y.cheapest,
                e.anchor_x(positions[k].x) - moves.x.cheapest};
  }
  for (int i = child.first_term; i < child.last_term; ++i) {
    const Term& term = rule_->terms[i];
    const AtomPlanes& planes = *terms_[i].planes;
    if (planes.live.empty()) continue;
    const int step = planes.step();
    const bool placed = !e.rigid() && term.moves();
    const MoveFinder down(term.y.moves, step * planes.plane_stride, planes.stride);
    const MoveFinder across(term.x.moves, planes.plane_stride, 1);
    const std::uint8_t *responses = planes.responses(term.row), *columns = planes.scratch(term.row);
    for (std::size_t k = 0; k < found.size(); ++k) {
      const int y = positions[k].y + term.y.shift, x = positions[k].x + term.x.shift;
      if (!planes.live.contains(y, x)) continue;
      const std::ptrdiff_t at = planes.index(y, x);
      found[k].score += term.unit * (terms_[i].best[at] - term.on_padding);
      if (!placed) continue;
      const int column = across.best(columns + at);
      const ByteMove& move = term.y.moves[down.best(responses + at + across.offsets[column])];
      found[k].y = (y + move.shift) * step + move.phase;
      found[k].x = (x + term.x.moves[column].shift) * step + term.x.moves[column].phase;
    }
  }
}

double Estimator::peak(const ChildPlan& child, double stretch) const {
  if (child.first_term == child.last_term) return child.on_padding;
  const Term& term = rule_->terms[child.first_term];
  const double byte = terms_[child.first_term].peak;
  const double more = (stretch - 1) * std::max(byte - kMeanByte, kResponseDeviation);
  return child.on_padding + term.unit * (byte + more - term.on_padding);
}

void Estimator::find_above(double cut, std::vector<Screened>& found) const {
  thread_local std::vector<int> indices;
  const int size = positions_.rows() * stride_;
  indices.resize(std::max<std::size_t>(indices.size(), size + 1));
  const double sum = std::floor((cut - rule_->on_padding) / rule_->unit);
  const int count = kernels().bytes.find_shorts_above(
      sums_, size, Short(std::clamp(sum, -32768.0, 32767.0)), indices.data());
  found.clear();
  for (int i = 0; i < count; ++i) {
    const int x = positions_.x0 + indices[i] % stride_;
    const int y = positions_.y0 + indices[i] / stride_;
    if (x < positions_.x1) found.push_back({y, x, at(y, x)});
  }
}

}  // namespace sparselets::detail
