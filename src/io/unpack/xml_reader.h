// A streaming XML reader for the parts of a workbook.
#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "io/unpack/archive.h"

struct XML_ParserStruct;

namespace headrace {

/// Reads one XML file of a zip archive a piece at a time, through Expat. A subclass receives the elements, with any
/// namespace prefix removed from their names and from their attributes' names.
class XmlReader {
 public:
  XmlReader(const XmlReader&) = delete;
  XmlReader& operator=(const XmlReader&) = delete;
  virtual ~XmlReader();

  /// Reads until the subclass pauses. Returns false at the end, or at once if the archive lacks the file.
  bool read_on();
  void read_to_end();
  [[nodiscard]] uint64_t file_offset() const { return archive_.file_offset(); }

 protected:
  class Attributes {
   public:
    explicit Attributes(const char** pairs) : pairs_(pairs) {}
    /// Returns the value of the attribute `name`, or "" if there is none.
    [[nodiscard]] std::string_view operator[](std::string_view name) const;

   private:
    const char** pairs_;
  };

  XmlReader(const SourceFile& file, const std::string& member);

  virtual void open(std::string_view element, const Attributes& attributes) = 0;
  virtual void close(std::string_view /*element*/) {}
  virtual void add_text(std::string_view /*text*/) {}
  /// Makes `read_on` return after the current element.
  void pause();

 private:
  /// Runs `step` in a callback from Expat, which must not see an exception. `read_on` rethrows it.
  static void handle(void* self, auto step) noexcept;

  const std::string member_;
  Archive archive_;
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_ParserStruct*)> parser_;
  bool is_finished_ = false;
  bool is_paused_ = false;
  bool has_read_all_ = false;
  size_t depth_ = 0;
  uint64_t bytes_since_event_ = 0;
  std::exception_ptr failure_;
};

}  // namespace headrace
