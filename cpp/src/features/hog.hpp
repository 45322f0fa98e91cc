// HOG of any rectangle of cells, equal bit for bit to that part of the whole map.
#pragma once

#include <functional>
#include <vector>

#include "features/kind.hpp"
#include "features/resize.hpp"

namespace sparselets::detail {

inline constexpr int kTextureChannel = 27, kTruncationChannel = 31;

// What the four channels from kTextureChannel hold.
enum class HogVariant { kTexture, kColour };

// With more than kHogChannels, a scene's colour follows the texture.
CellSpec hog_cell(int channels = kHogChannels);

// For each channel of a flipped map, the channel of the original that it is read from.
std::vector<int> flipped_hog_channels(HogVariant variant, int channels, bool across, bool down);

// All features of an image.
Rect hog_extent(int rows, int cols, int cell);

// The pixels that some features need.
Rect hog_source(int rows, int cols, int cell, const Rect& features);

// Features to compute, and where their packed rows go.
struct HogMap {
  int cell;
  Rect rect;
  float* data;

  float* row(int y) const;
  FeatureView view() const;

  // The same for some of its rows.
  HogMap band(const Rect& rows) const { return {cell, rows, row(rows.y0)}; }
};

// Computes maps of several cell sizes from one pass over the patch, which must hold their sources.
// `fill`, if given, is called to make each row of the patch just before it is first read.
void compute_hog(HogVariant variant, const Patch& image, const std::vector<HogMap>& maps,
                 const std::function<void(int)>& fill = {});

// dlib's features.
void compute_hog(const BytePatch& image, const HogMap& map);

}  // namespace sparselets::detail
