// Correlates filters exactly, by one plan and for one kernel set.
#pragma once

#include <memory>

#include "banks/scanner.hpp"
#include "support/buffer.hpp"

namespace sparselets::detail {

// Borrowed from a scanner. The biases are padded to a whole kFilterBlock.
struct FilterView {
  BankShape shape;
  const float *weights, *bias;

  std::ptrdiff_t size() const { return std::ptrdiff_t{shape.rows} * shape.cols * shape.channels; }
};

class Convolver {
 public:
  virtual ~Convolver() = default;

  virtual void scan(const Scan& scan, const Sink& sink) const = 0;

  // Packs every filter, on all threads, unless they would take more than `max_bytes`.
  void keep_packed(double max_bytes);

  double kept_bytes() const { return kept_.data() ? packed_bytes() : 0; }

 protected:
  // Filters are packed in panels of `width`, the last of which is filled to a multiple of `lanes`.
  struct Packing {
    int width, lanes;
    std::ptrdiff_t words;  // of a filter
  };

  Convolver(const FilterView& filters, Packing packing) : filters_(filters), packing_(packing) {}

  // Writes the whole of one panel.
  virtual void pack(int first, int count, float* out) const = 0;

  // The panels of some filters, which start at a panel. They last until this thread's next call.
  const float* packed(int first, int count) const;

  const FilterView filters_;
  const Packing packing_;

 private:
  double packed_bytes() const { return 4.0 * filters_.shape.count * packing_.words; }
  void pack_into(int first, int count, Buffer<>& memory) const;

  Buffer<> kept_;
};

std::unique_ptr<Convolver> direct_convolver(const FilterView& filters);
std::unique_ptr<Convolver> by_cell_convolver(const FilterView& filters, TileSize tile);

// `short_scale` takes the filters' spectra to Shorts; with 0 they stay floats.
std::unique_ptr<Convolver> by_filter_convolver(const FilterView& filters, int tile,
                                               float short_scale);
inline constexpr float kFullSpectrum = 32000;  // the most that a spectrum's Short holds

// Some cells of a window, `pitch` floats each: in place if the map holds them all, otherwise a
// padded copy in `memory`.
FeatureView window_cells(const Window& window, const BankShape& shape, const Rect& cells,
                         const float* padding, int pitch, Buffer<>& memory);

// The positions that one Fourier tile gives, and where they go in a plane.
struct OutputTile {
  const Window* window;
  Rect positions;
  std::ptrdiff_t offset;

  PlaneBlock block(float* planes, std::ptrdiff_t plane_stride, const float* bias) const;
};

// Tiles that are transformed together, and the memory for their spectra.
struct Batch {
  const OutputTile* tiles;
  int count;
  float* spectra;
};

std::vector<OutputTile> output_tiles(const Scan& scan, const Rect& grain);

// This thread's memory for the planes that go to a sink.
float* reserve_planes(std::size_t floats);

}  // namespace sparselets::detail
