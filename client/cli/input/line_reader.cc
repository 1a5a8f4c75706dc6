#include "client/cli/input/line_reader.h"

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

constexpr size_t kBlockBytes = 1 << 16;
constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

absl::StatusOr<LineReader> LineReader::OpenStream(std::unique_ptr<std::istream> input,
                                                  std::string name, const std::string& encoding) {
  LineReader reader;
  reader.input_ = std::move(input);
  reader.name_ = std::move(name);
  if (encoding.empty()) return reader;
  iconv_t decoder = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(decoder) == -1) {
    return InvalidArgumentError("--encoding: ", QuoteText(encoding),
                                " is not known. iconv --list prints the names.");
  }
  reader.decoder_.reset(decoder);
  return reader;
}

std::string LineReader::FormatLocation(int64_t line) const {
  return absl::StrCat(name_, ":", line);
}

absl::StatusOr<bool> LineReader::ReadLine(std::string& line) {
  if (lookahead_.empty()) return ReadInputLine(line);
  line = std::move(lookahead_.front());
  lookahead_.pop_front();
  return true;
}

absl::StatusOr<const std::deque<std::string>*> LineReader::PeekLines(size_t count) {
  std::string line;
  for (size_t bytes = 0; lookahead_.size() < count && bytes < 2 * kMaxRowBytes;
       bytes += line.size()) {
    ASSIGN_OR_RETURN(const bool has_more, ReadInputLine(line));
    if (!has_more) break;
    lookahead_.push_back(line);
  }
  return &lookahead_;
}

absl::StatusOr<bool> LineReader::ReadInputLine(std::string& line) {
  line.clear();
  while (true) {
    if (position_ == buffer_.size()) {
      RETURN_IF_ERROR(FillBuffer());
      if (buffer_.empty() && line.empty()) return false;
      if (buffer_.empty()) break;
    }
    if (std::exchange(after_carriage_return_, false) && buffer_[position_] == '\n') ++position_;
    const size_t size = std::strcspn(&buffer_[position_], "\r\n");
    line.append(buffer_, position_, size);
    position_ += size;
    if (line.size() > kMaxRowBytes)
      return InvalidArgumentError(FormatLocation(lines_read_ + 1), ": ", kRowTooLong);
    if (position_ == buffer_.size()) continue;
    const char end = buffer_[position_++];
    if (end == '\0') {
      return InvalidArgumentError(FormatLocation(lines_read_ + 1), ": this has a zero byte, so it ",
                                  kNotUtf8);
    }
    after_carriage_return_ = end == '\r';
    break;
  }
  // Checked on every line, since files may be concatenated.
  if (absl::StartsWith(line, kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  line += '\n';
  ++lines_read_;
  return true;
}

absl::Status LineReader::FillBuffer() {
  buffer_.resize(kBlockBytes);
  buffer_.resize(input_->read(buffer_.data(), kBlockBytes).gcount());
  bytes_read_ += std::ssize(buffer_);
  position_ = 0;
  if (input_->bad()) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", name_));
  return decoder_ ? DecodeBuffer() : absl::OkStatus();
}

absl::Status LineReader::DecodeBuffer() {
  constexpr size_t kMaxExpansionFactor = 16;
  undecoded_ += buffer_;
  buffer_.resize(kMaxExpansionFactor * undecoded_.size());
  char* from = undecoded_.data();
  char* to = buffer_.data();
  size_t remaining_bytes = undecoded_.size();
  size_t free_capacity = buffer_.size();
  iconv(decoder_.get(), &from, &remaining_bytes, &to, &free_capacity);
  if (remaining_bytes > 0 && (errno != EINVAL || input_->eof())) {
    return InvalidArgumentError(name_, ": the file is not in the encoding that --encoding names.");
  }
  undecoded_.erase(0, undecoded_.size() - remaining_bytes);
  buffer_.resize(buffer_.size() - free_capacity);
  return absl::OkStatus();
}

}  // namespace minrisk::cli
