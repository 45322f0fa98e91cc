// Reads the uncompressed zip of .npy files that numpy.savez writes, entry by entry.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <regex>

#include "support/buffer.hpp"
#include "support/check.hpp"
#include "support/migrate.hpp"

namespace sparselets {
namespace {

using detail::require;

class Reader {
 public:
  explicit Reader(const std::string& path)
      : file_(std::filesystem::u8path(path), std::ios::binary | std::ios::ate) {
    require(file_.is_open(), "cannot open the file");
    left_ = file_.tellg();
    require(left_ >= 0 && left_ <= kMaxModelBytes, "a model is a file of at most ",
            kMaxModelBytes >> 30, " GiB");
    file_.seekg(0);
  }

  std::int64_t left() const { return left_; }
  std::uint32_t checksum() const { return ~crc_; }
  void restart_checksum() { crc_ = ~0u; }

  void read(void* to, std::int64_t bytes) {
    require(bytes <= left_ && file_.read(static_cast<char*>(to), bytes), "the file is truncated");
    left_ -= bytes;
    static const auto table = [] {
      std::vector<std::uint32_t> entries(256);
      for (std::uint32_t i = 0; i < 256; ++i) {
        std::uint32_t& c = entries[i];
        c = i;
        for (int bit = 0; bit < 8; ++bit) c = (c >> 1) ^ (c & 1 ? 0xedb88320u : 0);
      }
      return entries;
    }();
    for (std::int64_t i = 0; i < bytes; ++i) {
      crc_ = table[(crc_ ^ static_cast<const std::uint8_t*>(to)[i]) & 255] ^ (crc_ >> 8);
    }
  }

  std::string text(std::size_t bytes) {
    std::string value(bytes, '\0');
    read(value.data(), bytes);
    return value;
  }

  // Little-endian, as is every processor that the library runs on.
  template <class T>
  T number() {
    T value;
    read(&value, sizeof value);
    return value;
  }

 private:
  std::ifstream file_;
  std::int64_t left_;
  std::uint32_t crc_ = 0;
};

Array read_npy(Reader& file) {
  require(file.text(8) == std::string("\x93NUMPY\x01\x00", 8), "an entry is not a plain array");
  const std::string header = file.text(file.number<std::uint16_t>());
  static const std::regex form(
      R"(\{'descr': '([<|](?:[iu][1248]|f[248]|b1|S[1-9]\d{0,4}))', 'fortran_order': False, 'shape': \(([\d, ]{0,80})\), \}\s*)");
  std::smatch match;
  require(header.size() < 256 && std::regex_match(header, match, form),
          "an entry is not a plain array");
  Array array{match[1], {}, {}};
  double bytes = std::stoi(array.type.substr(2)), span = bytes;
  std::istringstream sizes(match[2]);
  for (std::int64_t size; sizes >> size; sizes.ignore()) {
    array.shape.push_back(size);
    bytes *= double(size);
    span *= double(std::max<std::int64_t>(size, 1));
  }
  require(bytes <= double(file.left()) && span <= double(kMaxModelBytes), "the file is truncated");
  const std::shared_ptr<void> data = detail::allocate(std::size_t(bytes));
  file.read(data.get(), std::int64_t(bytes));
  array.data = data;
  return array;
}

Arrays read_zip(Reader& file) {
  constexpr std::uint32_t kEntry = 0x04034b50, kDirectory = 0x02014b50;
  Arrays arrays;
  for (std::uint32_t mark; (mark = file.number<std::uint32_t>()) != kDirectory;) {
    require(mark == kEntry, "not a saved model");
    file.text(4);
    require(file.number<std::uint16_t>() == 0, "the file is compressed; save it with numpy.savez");
    file.text(4);
    const auto checksum = file.number<std::uint32_t>();
    file.text(8);
    const auto name_size = file.number<std::uint16_t>(), extra_size = file.number<std::uint16_t>();
    const std::string name = file.text(name_size);
    const auto plain = [](char c) { return c >= ' ' && c <= '~'; };
    require(std::all_of(name.begin(), name.end(), plain), "an entry's name is damaged");
    file.text(extra_size);
    file.restart_checksum();
    arrays[name.substr(0, name.rfind(".npy"))] = read_npy(file);
    require(file.checksum() == checksum, "the file is damaged");
  }
  return arrays;
}

}  // namespace

Arrays read_model(const std::string& path) {
  return detail::naming(path, [&] {
    Reader file(path);
    return detail::migrate(read_zip(file));
  });
}

}  // namespace sparselets
