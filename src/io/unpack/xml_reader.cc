#include "io/unpack/xml_reader.h"

#include <expat.h>

#include "io/arrow_status.h"
#include "values/limits.h"

namespace headrace {
namespace {

constexpr int kXmlPieceBytes = 32 * kKiB;
/// Expat holds a whole tag at once.
constexpr uint64_t kMaxTagBytes = kMiB;

std::string_view without_prefix(std::string_view name) { return name.substr(name.find(':') + 1); }

}  // namespace

std::string_view XmlReader::Attributes::operator[](std::string_view name) const {
  for (const char** pair = pairs_; *pair != nullptr; pair += 2) {
    if (without_prefix(pair[0]) == name) return pair[1];
  }
  return "";
}

void XmlReader::handle(void* self, auto step) noexcept {
  XmlReader& reader = *static_cast<XmlReader*>(self);
  if (reader.failure_) return;
  reader.bytes_since_event_ = 0;
  try {
    step(reader);
  } catch (...) {
    reader.failure_ = std::current_exception();
    XML_StopParser(reader.parser_.get(), XML_FALSE);
  }
}

XmlReader::XmlReader(const SourceFile& file, const std::string& member)
    : member_(member), archive_(file, Archive::Kind::kZip), parser_(XML_ParserCreate(nullptr), XML_ParserFree) {
  if (!parser_) throw std::bad_alloc();
  std::optional<std::string> found = archive_.next_member();
  while (found && lower(*found) != lower(member)) found = archive_.next_member();
  is_finished_ = !found;
  XML_SetUserData(parser_.get(), this);
  XML_SetStartElementHandler(parser_.get(), [](void* self, const char* name, const char** attributes) {
    handle(self, [&](XmlReader& reader) {
      ++reader.depth_;
      if (reader.depth_ > kMaxNesting) throw ArrowFailure(reader.member_ + " is nested too deep");
      reader.open(without_prefix(name), Attributes(attributes));
    });
  });
  XML_SetEndElementHandler(parser_.get(), [](void* self, const char* name) {
    handle(self, [&](XmlReader& reader) {
      --reader.depth_;
      reader.close(without_prefix(name));
    });
  });
  XML_SetCharacterDataHandler(parser_.get(), [](void* self, const char* text, int size) {
    handle(self, [&](XmlReader& reader) { reader.add_text({text, static_cast<size_t>(size)}); });
  });
  // No workbook has a document type declaration, and its entities could expand without bound.
  XML_SetStartDoctypeDeclHandler(parser_.get(), [](void* self, const char*, const char*, const char*, int) {
    handle(self, [](XmlReader& reader) { throw ArrowFailure(reader.member_ + " declares a document type"); });
  });
}

XmlReader::~XmlReader() = default;

void XmlReader::pause() { XML_StopParser(parser_.get(), XML_TRUE); }

bool XmlReader::read_on() {
  while (!is_finished_) {
    XML_Status status = XML_STATUS_OK;
    if (is_paused_) {
      status = XML_ResumeParser(parser_.get());
    } else {
      auto* const buffer = static_cast<char*>(XML_GetBuffer(parser_.get(), kXmlPieceBytes));
      if (buffer == nullptr) throw std::bad_alloc();
      const size_t count = archive_.read({buffer, kXmlPieceBytes});
      has_read_all_ = count == 0;
      bytes_since_event_ += count;
      if (bytes_since_event_ > kMaxTagBytes) throw ArrowFailure(member_ + " has a tag that does not end");
      status = XML_ParseBuffer(parser_.get(), static_cast<int>(count), has_read_all_ ? 1 : 0);
    }
    if (failure_) std::rethrow_exception(failure_);
    if (status == XML_STATUS_ERROR)
      throw ArrowFailure(formatted("{}: {}", member_, XML_ErrorString(XML_GetErrorCode(parser_.get()))));
    is_paused_ = status == XML_STATUS_SUSPENDED;
    if (is_paused_) return true;
    is_finished_ = has_read_all_;
  }
  return false;
}

void XmlReader::read_to_end() {
  while (read_on()) {
  }
}

}  // namespace headrace
