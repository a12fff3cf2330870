#include "base/text.h"

#include <gtest/gtest.h>

#include <clocale>

namespace headrace {
namespace {

TEST(Text, KeepsControlCharactersOffTheTerminal) {
  EXPECT_EQ(quote("a\x1b[2J\n\xff\u009b\u00e9"), "\"a\\x1b[2J\\x0a\\xff\\xc2\\x9b\u00e9\"");
}

TEST(Text, ReadsSizes) {
  EXPECT_EQ(parse_bytes("1.5 GiB"), 3 * kGiB / 2);
  EXPECT_EQ(parse_bytes("2gb"), 2'000'000'000U);
  for (const char* wrong : {"", "lots", "-1MiB", "5 parsecs", "1e30"}) EXPECT_FALSE(parse_bytes(wrong)) << wrong;
}

TEST(Text, MeasuresValidCharacters) {
  EXPECT_EQ(utf8_length("ab"), 1U);
  EXPECT_EQ(utf8_length(std::string(1, '\0')), 1U);
  EXPECT_EQ(utf8_length("éa"), 2U);
  EXPECT_EQ(utf8_length("€"), 3U);
  EXPECT_EQ(utf8_length("\xef\xbf\xbf"), 3U);  // U+FFFF is valid UTF-8, though it is not a character.
  EXPECT_EQ(utf8_length("\xf4\x8f\xbf\xbf"), 4U);
}

TEST(Text, RefusesTruncatedOverlongAndOutOfRangeCharacters) {
  for (const char* text : {"", "\x80", "\xc3", "\xc3(", "\xe2\x82", "\xc0\xaf", "\xe0\x9f\xbf", "\xf0\x8f\xbf\xbf",
                           "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"})
    EXPECT_EQ(utf8_length(text), 0U) << printable(text);
  EXPECT_EQ(utf8_length(std::string_view("€").substr(0, 2)), 0U);
}

TEST(Text, EscapesControlsAndInvalidBytesButNotLetters) {
  EXPECT_EQ(printable("größe 日本\xc2\xa0"), "größe 日本\xc2\xa0");
  EXPECT_EQ(printable("\x7f\xc2\x9f\xc3("), R"(\x7f\xc2\x9f\xc3()");
  EXPECT_EQ(printable(std::string{'\xe2', '\x81', '\xa6'}), R"(\xe2\x81\xa6)");
}

TEST(Text, ShortensBetweenCharacters) {
  EXPECT_EQ(shortened("a€b", 5), "a€b");
  EXPECT_EQ(shortened("a€b", 4), "a€…");
  EXPECT_EQ(shortened("a€b", 3), "a…");
}

TEST(Patterns, MatchTheWholeTextAndHeedLetterCase) {
  EXPECT_TRUE(matches("*", ""));
  EXPECT_TRUE(matches("a*b?", "a/.b.bc"));
  EXPECT_TRUE(matches("?*", ".hidden"));
  EXPECT_FALSE(matches("?", ""));
  EXPECT_FALSE(matches("a*b", "abc"));
  EXPECT_FALSE(matches("A*", "ab"));
  EXPECT_FALSE(matches("É*", "été"));
  EXPECT_FALSE(matches("a*", "*"));
}

TEST(Patterns, TakeBracketsBackslashesAndNulsLiterally) {
  EXPECT_TRUE(matches("size[cm]*", "size[cm]_max"));
  EXPECT_FALSE(matches("size[cm]*", "sizec"));
  EXPECT_TRUE(matches(R"(a\*)", R"(a\b)"));
  EXPECT_FALSE(matches(R"(a\*)", "a*"));
  const std::string with_nul{'a', '\0', 'b'};
  EXPECT_TRUE(matches("a?b", with_nul));
  EXPECT_FALSE(matches("*a", with_nul));
}

// Python sets the locale of the process, and the command line does not.
TEST(Patterns, AQuestionMarkIsOneByteInEveryLocale) {
  const std::string original = std::setlocale(LC_ALL, nullptr);
  for (const char* name : {"C", "C.UTF-8"}) {
    if (std::setlocale(LC_ALL, name) == nullptr) continue;
    EXPECT_FALSE(matches("caf?", "café")) << name;
    EXPECT_TRUE(matches("caf??", "café")) << name;
    EXPECT_TRUE(matches("caf?", "caf\xe9")) << name;
  }
  std::setlocale(LC_ALL, original.c_str());
}

}  // namespace
}  // namespace headrace
